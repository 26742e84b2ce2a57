"""Small n8n workflows, written as n8n exports them."""

import itertools

from tests.support.repos import settings

FILE = "workflows/flow.json"
_PLACES = itertools.count()


def node(name, kind, version=1, parameters=None, **more):
    package = "@n8n/n8n-nodes-langchain" if kind.startswith("ai.") else "n8n-nodes-base"
    return {
        "parameters": parameters or {},
        "id": f"id of {name}",
        "name": name,
        "type": f"{package}.{kind.removeprefix('ai.')}",
        "typeVersion": version,
        "position": [next(_PLACES) * 20, 0],
    } | more


def start(name="Start"):
    return node(name, "webhook", 2, {"path": "in"})


def code(name, source, each=False, **more):
    mode = {"mode": "runOnceForEachItem"} if each else {}
    return node(name, "code", 2, mode | {"jsCode": source}, **more)


def fields(name, values, **parameters):
    """A Set node. Each value is an expression or text, or a pair of that and its type."""
    pairs = {key: v if isinstance(v, tuple) else (v, "string") for key, v in values.items()}
    rows = [{"id": key, "name": key, "value": v, "type": kind} for key, (v, kind) in pairs.items()]
    return node(name, "set", 3.4, {"assignments": {"assignments": rows}} | parameters)


def conditions(*rows, combinator="and", **options):
    """Each row is a left value, `type.operation`, and a right value."""
    written = []
    for left, operator, right in rows:
        kind, operation = operator.split(".")
        right_type = {"rightType": "number" if "length" in operation else "any"}
        operator = {"type": kind, "operation": operation} | (right_type if kind == "array" else {})
        if operation in ("true", "false", "empty", "notEmpty", "exists", "notExists"):
            operator["singleValue"] = True
        written.append({"id": "c", "leftValue": left, "rightValue": right, "operator": operator})
    usual = {"caseSensitive": True, "typeValidation": "strict"}
    return {"options": usual | options, "combinator": combinator, "conditions": written}


def branch(name, *rows, **options):
    return node(name, "if", 2.2, {"conditions": conditions(*rows, **options)})


def chat_model(name="Model", model="gpt-4o-mini", **options):
    picked = {"__rl": True, "mode": "list", "value": model, "cachedResultName": model}
    return node(name, "ai.lmChatOpenAi", 1.2, {"model": picked, "options": options})


def workflow(nodes, wires=None, **more):
    """A wire is `(from, to)`, then the output or the kind. By default the nodes form a line."""
    names = [each["name"] for each in nodes]
    connections = {}
    for source, target, *rest in itertools.pairwise(names) if wires is None else wires:
        how = rest[0] if rest else 0
        kind, output = (how, 0) if isinstance(how, str) else ("main", how)
        outputs = connections.setdefault(source, {}).setdefault(kind, [])
        outputs += [[] for _ in range(output + 1 - len(outputs))]
        outputs[output].append({"node": target, "type": kind, "index": 0})
    return {"name": "Flow", "nodes": nodes, "connections": connections} | more


def an_eval(step, fixtures, expect=None, **more):
    subject = {"step": step} if step else {"scope": "workflow"}
    steps = {
        name: {"status": "skipped"} if v is None else {"output": v} for name, v in fixtures.items()
    }
    return subject | {"steps": steps, "expect": expect or [{"status": "succeeded"}]} | more


def replayed(repo, flow, evals, server=None, env=None, **more_settings):
    """The results of these evals, by name."""
    files = {f"evals/flow/{name}.yaml": each for name, each in evals.items()}
    repo.write(files | {FILE: flow, "evalbot.yaml": settings(server, **more_settings)})
    ran = repo.run(env=env)
    assert not ran.json["problems"], ran.text
    return ran.evals


def each_after_start(repo, nodes, items, env=None, sandbox=None, **keys):
    """Replays each node on these items."""
    names = [each["name"] for each in nodes]
    flow = workflow(
        [start(), *nodes], [("Start", name) for name in names], settings=keys.pop("flow", {})
    )
    evals = {f"e{i}": an_eval(name, {"Start": items}, **keys) for i, name in enumerate(names)}
    results = replayed(repo, flow, evals, env=env, **({"sandbox": sandbox} if sandbox else {}))
    return {name: results[f"e{i}"] for i, name in enumerate(names)}


def outputs(results):
    """Each result's output, or else how it ended."""
    return {
        name: r["output"] if r["outcome"] == "passed" else f"{r['outcome']}: {r['reason']}"
        for name, r in results.items()
    }
