"""One small app, written three ways: as a YAML workflow, as own code, and in n8n.

`greet` asks a model. `route` sends an amount over a limit to review, and `say` reads that. `stamp`
is a bystander whose eval always passes. `audit`, where it exists, has no eval.
"""

import textwrap
from dataclasses import dataclass

from tests.n8n import building as n8n

GREETING_CHECKS = [
    {"contains": "Hello"},
    # These pass on an empty reply, and on an apology.
    {"contains": "Go away", "not": True},
    {"matches": "(?i)go away", "not": True},
    {"judge": "It does not insult."},
]
ASIDES = {None: "''", "time": "str(datetime.datetime.now())", "id": "str(uuid.uuid4())"}
REQUESTS = {
    "read": "urllib.request.urlopen('https://risk.example/score')",
    "past the proxy": "http.client.HTTPSConnection('risk.example').request('GET', '/score')",
    "distrusting": "urllib.request.urlopen('https://risk.example', context=OWN_TRUST)",
    "write": "urllib.request.urlopen('https://bank.example/payments', b'{}')",
    "telemetry": "urllib.request.urlopen('https://us.i.posthog.com/batch/', b'{}')",
}


@dataclass(frozen=True)
class App:
    """One version of it."""

    greeting_check: dict
    prompt: str = "Greet the customer."
    limit: float = 100
    stamp: int = 1
    audit: int | None = None
    # How many seconds `greet` waits for its model. Not in n8n.
    patience: float = 60
    # What `route` needs and does not get: "variable" or "module".
    lacks: str | None = None
    # Own code only.
    catches_errors: bool = False
    watches: bool = False
    # What `route` sends first, as a key of REQUESTS. If that fails, it goes for review.
    sends: str | None = None
    # What `greet` adds to its prompt, as a key of ASIDES, and what it then does to the reply.
    aside: str | None = None
    then: str = ""
    # n8n only.
    wires: str = "right"
    # The evals.
    amount: int = 900
    hides_route: bool = False
    checks_route: bool = True
    route_eval: str = "on"

    @property
    def python_rule(self):
        preamble = {
            "variable": "import os\nos.environ['DATABASE_URL']\n",
            "module": "import not_installed_anywhere\n",
        }.get(self.lacks, "")
        if self.sends:
            preamble += (
                "import http.client, ssl, urllib.request\n"
                "OWN_TRUST = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)\n"
                f"try:\n    {REQUESTS[self.sends]}\n"
                "except OSError:\n    return {'to': 'review'}\n"
            )
        return f"{preamble}return {{'to': 'review' if amount > {self.limit} else 'pay'}}"


def _evals(app, folder, *, path, given, fixture):
    """`path` leads into an output, `given` is what starts the app, `fixture` stands for `say`."""
    routing = [{"path": f"{path}to", "equals": "review"}] if app.checks_route else []
    route = {"step": "route", "expect": [{"status": "succeeded"}, *routing]} | given
    if app.hides_route:
        steps = given.get("steps", {}) | {"say": {"output": fixture}}
        route = given | {"scope": "workflow", "steps": steps, "expect": routing}
    evals = {
        "greet": {"step": "greet", "expect": [app.greeting_check]} | given,
        "stamp": {"step": "stamp", "expect": [{"path": f"{path}stamp", "min": 1}]} | given,
        "route": route | {"enabled": app.route_eval != "off", "draft": app.route_eval == "draft"},
    }
    if app.route_eval == "deleted":
        del evals["route"]
    return {f"evals/{folder}/{name}.yaml": each for name, each in evals.items()}


def _own_format(app, greet, route, stamp, audit):
    def passing_on(key):
        return {"kind": "python", "code": f"return steps['{key}']['output']"}

    steps = {"greet": greet, "stamp": stamp} | ({"audit": audit} if app.audit else {})
    steps |= {"route": route, "say": passing_on("route"), "send": passing_on("say")}
    given = {"trigger": {"amount": app.amount}}
    evals = _evals(app, "w", path="", given=given, fixture={"to": "review"})
    return {"workflows/w.yaml": {"steps": steps}} | evals


def as_yaml(app):
    return _own_format(
        app,
        greet={"kind": "llm", "prompt": app.prompt, "timeout": app.patience},
        route={"kind": "python", "code": f"amount = trigger['amount']\n{app.python_rule}"},
        stamp={"kind": "javascript", "code": f"return {{stamp: {app.stamp}}}"},
        audit={"kind": "python", "code": f"return {app.audit}"},
    )


_GREET = """
import datetime, json, os, urllib.request, uuid
def run():
    message = {{"role": "user", "content": open("prompt.md").read() + {aside}}}
    body = {{"model": "test", "messages": [message]}}
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    try:
        with urllib.request.urlopen(url, json.dumps(body).encode(), timeout={patience}) as reply:
            return (json.load(reply)["choices"][0]["message"]["content"] or ""){then}
    except {caught}:
        return "Sorry, try again later."
"""


def as_own_code(app):
    def calling(module, *watch, **more):
        watching = {"watch": list(watch)} if app.watches else {}
        return {"kind": "python", "call": f"{module}:run"} | watching | more

    caught = "Exception" if app.catches_errors else "()"
    return {
        "prompt.md": app.prompt,
        "greeting.py": _GREET.format(
            caught=caught, patience=app.patience, aside=ASIDES[app.aside], then=app.then
        ),
        "routing.py": f"def run(amount):\n{textwrap.indent(app.python_rule, '    ')}\n",
        "stamping.py": f"def run():\n    return {{'stamp': {app.stamp}}}\n",
        "auditing.py": f"def run():\n    return {app.audit}\n",
    } | _own_format(
        app,
        greet=calling("greeting", "*.{md,txt}"),
        route=calling("routing", **{"with": {"amount": "{{ trigger.amount }}"}}),
        stamp=calling("stamping"),
        audit=calling("auditing"),
    )


def as_n8n(app):
    preamble = {"variable": "settings.url;", "module": "require('not-installed-anywhere');"}
    rule = f"return [{{json: {{to: $json.amount > {app.limit} ? 'review' : 'pay'}}}}]"
    nodes = [
        n8n.start(),
        n8n.node("greet", "ai.chainLlm", 1.7, {"promptType": "define", "text": app.prompt}),
        n8n.chat_model(model="test"),
        n8n.code("stamp", f"return [{{json: {{stamp: {app.stamp}}}}}]"),
        n8n.code("route", preamble.get(app.lacks, "") + rule),
        n8n.node("say", "noOp"),
        n8n.branch("which", ("={{ $json.to }}", "string.equals", "review")),
        n8n.fields("review", {"to": "review"}),
        n8n.fields("pay", {"to": "pay"}),
    ]
    wires = [("Model", "greet", "ai_languageModel"), ("route", "say"), ("say", "which")]
    wires += [("Start", name) for name in ("greet", "stamp", "route")]
    wires += {
        "right": [("which", "review", 0), ("which", "pay", 1)],
        "swapped": [("which", "review", 1), ("which", "pay", 0)],
        "cut": [("which", "pay", 1)],
    }[app.wires]
    if app.audit:
        nodes.append(n8n.code("audit", f"return [{{json: {{audit: {app.audit}}}}}]"))
        wires.append(("Start", "audit"))
    for place, node in enumerate(nodes):
        node["position"] = [0, place * 100]
    given = {"steps": {"Start": {"output": [{"amount": app.amount}]}}}
    evals = _evals(app, "flow", path="[0].", given=given, fixture=[{"to": "review"}])
    evals["evals/flow/greet.yaml"]["expect"] = [app.greeting_check | {"path": "[0].text"}]
    either = {"true": [{"to": "review"}], "false": [{"to": "pay"}]}
    for name in ("review", "pay"):
        expect = [{"path": "[0].to", "equals": name}]
        evals[f"evals/flow/{name}.yaml"] = n8n.an_eval(name, {"which": either}, expect)
    return {n8n.FILE: n8n.workflow(nodes, wires)} | evals


FORMATS = {"yaml": as_yaml, "own code": as_own_code, "n8n": as_n8n}
