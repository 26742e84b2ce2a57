"""How much of a folder of real n8n workflows evalbot can load and replay.

    python -m benchmarks.n8n FOLDER [--without GLOB ...] [--share] [--scaling]

But for `--share`, it needs Docker, and EVALBOT_IMAGE naming an image with Node and Luxon.
Models are answered on loopback, and no tool is called.

A node uses nothing that evalbot lacks if its replay on an empty item names no lack, and neither
does a replay of each helper, member, method and module that stands anywhere in its JavaScript.
"""

import argparse
import fnmatch
import itertools
import json
import os
import random
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from statistics import median

from evalbot.n8n.analysis import node_uses
from evalbot.n8n.init import n8n_files
from evalbot.n8n.node import is_expression, parameter_leaves
from evalbot.n8n.nodes.agent import agent_kind
from evalbot.n8n.providers import VENDORS
from evalbot.n8n.steps import CodeNode, ModelNode, obstacle
from evalbot.n8n.syntax import EXPRESSION, uses_of
from evalbot.plan.javascript_reads import syntax_nodes
from evalbot.plan.syntax_trees import text_of
from evalbot.repo.working_tree import WorkingTree
from tests.n8n import building
from tests.support.model_server import ModelServer
from tests.support.repos import Repo

CODE = "JavaScript Code and Function nodes"
AI = "chains, tools agents and OpenAI message nodes"
OTHER_AGENTS = "agents of other kinds"
PLAIN = "Set, IF, Switch and Filter nodes"

LACK = re.compile(r"(?:uses|cannot be replayed:) (.*?)(?:, which .* lacks|\. It can be)|lacks")
HOLDER = re.compile(r"\$(input|workflow|execution|prevNode)|this(\.helpers)?|\$\(.*\)|\$node\[.*\]")
OWNERS = """[JSON, Math, Object, Array, Number, String, Date, Buffer, Intl, console, DateTime,
  Duration, Interval, DateTime.prototype, Duration.prototype, Interval.prototype]"""
# With the collector as the command line sets it.
LOADING = """
import gc, pathlib, time
from evalbot.repo.working_tree import WorkingTree
from evalbot.loading.loader import Loader
gc.set_threshold(50_000)
started = time.process_time()
project = Loader().load(WorkingTree(pathlib.Path.cwd(), None))
print([len(project.workflows), time.process_time() - started])
"""


def group_of(step):
    if step.node.conduct.disabled:
        return None
    if step.node.role == "ai.agent" and agent_kind(step.node) != "toolsAgent":
        return OTHER_AGENTS
    if isinstance(step, CodeNode | ModelNode):
        return CODE if isinstance(step, CodeNode) else AI
    return PLAIN if step.node.role in ("set", "if", "switch", "filter") else None


def evaluated(step):
    """The JavaScript that a replay may run, and whether each piece is an expression.

    A tool's own parameters are never evaluated, since a stub answers it.
    """
    for node in step.node.family():
        is_tool = node is not step.node and not node.role.startswith(("ai.lm", "ai.output"))
        for path, value in parameter_leaves(node.parameters):
            if path in (("jsCode",), ("functionCode",)) and isinstance(value, str):
                yield path, value, False
            elif is_expression(value) and not (is_tool and "escription" not in str(path[0])):
                yield path, value, True


def probes(step):
    """For each thing that it uses, tiny nodes of which at least one has to find no lack."""
    for path, text, in_expression in evaluated(step):
        uses, kind = uses_of(path, text), "set" if in_expression else "code"
        for helper in uses.helpers:
            yield helper, ((kind, helper),)
        for module in uses.modules:
            yield f"the module {module}", (("code", f"require({module!r})"),)
        methods = set(uses.methods)
        for source in [f"({e})" for e in EXPRESSION.findall(text)] if in_expression else [text]:
            for member in syntax_nodes(source) or ():
                if member.type != "member_expression":
                    continue
                holder, key = (
                    text_of(member.child_by_field_name(f)) for f in ("object", "property")
                )
                if key == "binary":
                    yield "an item's `binary` data", ((kind, "$input.item.binary"),)
                elif HOLDER.fullmatch(holder) and not re.search(r"[)\]]\s*[.?]", holder):
                    holder = re.sub(r"\(.*", "('Start')", re.sub(r"\[.*", "['Start']", holder))
                    methods.discard(key)
                    yield f"{holder}.{key}", ((kind, f"{holder}.{key}"),)
        for name in methods:
            is_own = f"{OWNERS}.some((owner) => {name!r} in owner) || $lacking"
            yield f"the method .{name}()", (("code", is_own), ("set", f"({{}} ).{name}()"))


def lack_in(result):
    found = LACK.search(result["reason"] or "") if result["outcome"] == "error" else None
    return found and (found[1] or result["reason"])


def lacking_probes(repo, wanted):
    nodes = {
        (kind, source): building.code(f"p{n}", f"void ({source}); return [];")
        if kind == "code"
        else building.fields(f"p{n}", {"value": f"={{{{ typeof ({source}) }}}}"})
        for n, (kind, source) in enumerate(sorted(wanted))
    }
    results = building.each_after_start(repo, list(nodes.values()), [{}], sandbox={"mode": "auto"})
    return {probe for probe, node in nodes.items() if lack_in(results[node["name"]])}


def an_eval_each(workflows):
    evals = {}
    for name, workflow in workflows.items():
        for number, (key, step) in enumerate(workflow.node_steps.items()):
            others = workflow.steps if node_uses(step).any_node else ()
            fixtures = {other: [{}] for other in [*step.reads().named("steps"), *others]}
            fixtures.pop(key, None)
            evals[f"evals/{name}/e{number}.yaml"] = building.an_eval(key, fixtures)
    return evals


def coverage(repo, probing, workflows):
    results = {(r["workflow"], r["step"]): r for r in repo.run().json["evals"]}
    steps = {
        (name, key): step
        for name, workflow in workflows.items()
        for key, step in workflow.node_steps.items()
        if group_of(step)
    }
    used = {address: set(probes(step)) for address, step in steps.items()}
    wanted = {probe for each in used.values() for _, either in each for probe in either}
    failing = lacking_probes(probing, wanted)
    totals, whole, causes = Counter(), Counter(), Counter()
    for address, step in steps.items():
        lacks = {label for label, either in used[address] if failing.issuperset(either)}
        lacks = lacks or set(filter(None, [lack_in(results[address])]))
        totals[group_of(step)] += 1
        whole[group_of(step)] += not lacks
        causes.update(lacks)
    for group in filter(totals.get, (CODE, AI, PLAIN, OTHER_AGENTS)):
        share = whole[group] / totals[group]
        print(f"{group} that lack nothing: {whole[group]} of {totals[group]}, {share:.1%}")
    for cause, count in causes.most_common():
        print(f"  {count:3} {cause}")


def share(workflows):
    """Of the workflows in which a trigger leads anywhere. It replays nothing."""
    started, whole, causes = 0, 0, Counter()
    for workflow in workflows.values():
        triggers = {key for key, step in workflow.node_steps.items() if step.node.is_trigger}
        reached = [
            step
            for key, step in workflow.node_steps.items()
            if key not in triggers and triggers.intersection(workflow.ancestors_of(key))
        ]
        lacks = set(filter(None, map(obstacle, reached)))
        started += bool(reached)
        whole += bool(reached) and not lacks
        causes.update(lacks)
    print(f"whole workflows: {whole} of {started}, {whole / max(started, 1):.1%}")
    for cause, count in causes.most_common():
        print(f"  {count:3} {cause}")


def selected_after(repo, workflows, change):
    for file in sorted({workflow.file for workflow in workflows.values()}):
        content = json.loads((repo.root / file).read_bytes())
        for each in content if isinstance(content, list) else [content]:
            change(each["nodes"])
        repo.write({file: content})
    return len(repo.check().json["evals"])


def move(nodes, chance=random.Random(0)):  # noqa: B008
    chance.shuffle(nodes)
    for node in nodes:
        node["position"] = [chance.randrange(-2000, 2000), chance.randrange(-2000, 2000)]


def disable_last(nodes):
    for node in [node for node in nodes if node["type"].endswith((".code", ".set"))][-1:]:
        node["disabled"] = not node.get("disabled")


def scaling(texts, scratch):
    """The large set holds the small one ten times."""
    small, roots = list(itertools.islice(itertools.cycle(texts), 100)), {}
    for count in (100, 1000):
        files = {f"workflows/w{n}.json": small[n % 100].encode() for n in range(count)}
        roots[count] = Repo(scratch / str(count)).write(files).root
    rounds = [[loading_seconds(roots[count], count) for count in roots] for _ in range(9)]
    few, many = map(median, zip(*rounds, strict=True))
    print(f"loading 100: {few:.2f} s; 1,000: {many:.2f} s; {many / few:.1f} times")


def loading_seconds(root, count):
    """CPU time in a new process, without its imports."""
    done = subprocess.run(
        [sys.executable, "-c", LOADING], cwd=root, capture_output=True, check=True
    )
    loaded, seconds = json.loads(done.stdout)
    assert loaded >= count
    return seconds


def settings(server, patterns):
    model = {"model": "test", "base_url": server.url, "price": {"input": 0, "output": 0}}
    models = dict.fromkeys(["default", *VENDORS.values()], model)
    models["anthropic"] = model | {"provider": "anthropic"}
    return {"workflows": patterns, "models": models, "automatic": False}


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--without", nargs="+", default=[], metavar="GLOB")
    parser.add_argument("--share", action="store_true", help="only count whole workflows")
    parser.add_argument("--scaling", action="store_true")
    options = parser.parse_args()
    for name in [name for name in os.environ if name.endswith("_API_KEY")]:
        del os.environ[name]
    paths = [
        path
        for path in sorted(options.folder.rglob("*.json"))
        if not any(fnmatch.fnmatch(path.name, glob) for glob in options.without)
    ]
    with tempfile.TemporaryDirectory() as folder, ModelServer("{}", validate=False) as server:
        scratch = Path(folder)
        # Numbered, since files in different folders may share a name.
        files = {f"flows/{n}-{path.name[-80:]}": path.read_bytes() for n, path in enumerate(paths)}
        repo = Repo(scratch / "repo").write(files)
        found = n8n_files(WorkingTree(repo.root, None))
        workflows = found.workflows
        print(f"workflows that load: {len(workflows)}; refused: {len(found.left_out)}")
        print("".join(f"  {why}\n" for why in found.left_out), end="")
        share(workflows)
        if options.share:
            return
        evals = an_eval_each(workflows)
        repo.commit(evals | {"evalbot.yaml": settings(server, found.patterns)})
        coverage(repo, Repo(scratch / "probes"), workflows)
        moved = selected_after(repo, workflows, move)
        print(f"evals selected by moving every node: {moved} of {len(evals):,}")
        changed = selected_after(repo, workflows, disable_last)
        print(f"and, as a control, by also disabling a Code or Set node in each file: {changed}")
        if options.scaling:
            scaling([workflow.document.text for workflow in workflows.values()], scratch)


if __name__ == "__main__":
    main()
