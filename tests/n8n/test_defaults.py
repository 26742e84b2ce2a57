"""n8n leaves a parameter that is at its default out of the file."""

import pytest

from tests.n8n.building import (
    FILE,
    an_eval,
    chat_model,
    code,
    each_after_start,
    node,
    outputs,
    replayed,
    start,
    workflow,
)
from tests.support.model_server import UseTools
from tests.support.repos import settings

VERSIONS = {
    "code": (1, 2),
    "function": (1,),
    "functionItem": (1,),
    "set": (1, 2, 3, 3.4),
    "if": (1, 2.2),
    "filter": (1, 2.2),
    "switch": (1, 2, 3.2),
    "ai.chainLlm": (1, 1.7),
    "ai.agent": (1.7, 2, 3),
    "ai.openAi": (1.8, 2),
}
BARE = [node(f"{kind} {v}", kind, v) for kind, versions in VERSIONS.items() for v in versions]


def test_nodes_without_parameters_stop_no_command(repo, model):
    names = [each["name"] for each in BARE]
    wires = [("Start", name) for name in names]
    wires += [("Model", name, "ai_languageModel") for name in names if name.startswith("ai.")]
    items = [{"input": "Hello", "chatInput": "Hello"}]
    evals = {f"evals/flow/{i}.yaml": an_eval(n, {"Start": items}) for i, n in enumerate(names)}
    repo.commit({"evalbot.yaml": settings(model)})
    repo.write(evals | {FILE: workflow([start(), *BARE, chat_model()], wires)})
    assert [repo.evalbot(command).code for command in ("lint", "list")] == [0, 0]
    report = repo.check().json
    assert {step["step"] for step in report["steps"]} == {"Start", *names}
    ended = {result["step"]: result["outcome"] for result in report["evals"]}
    # Code that is empty returns nothing, which n8n refuses too.
    assert {name for name in names if ended[name] != "passed"} <= {
        *("code 1", "code 2", "ai.openAi 1.8", "ai.openAi 2")
    }
    assert (ended["code 2"], report["error"]) == ("failed", None)


def test_function_nodes_run_their_sample_code(repo):
    nodes = [node("All", "function"), node("Each", "functionItem")]
    marked = [{"n": 1, "myNewField": 1}]
    assert outputs(each_after_start(repo, nodes, [{"n": 1}])) == {"All": marked, "Each": marked}


def test_so_does_a_code_tool(repo, model):
    model.respond = lambda r: "Done" if r.tool_answers else UseTools(("Tool", {"input": "quiet"}))
    nodes = [start(), node("Agent", "ai.agent", 2), chat_model(), node("Tool", "ai.toolCode", 1.2)]
    wires = [
        ("Start", "Agent"),
        ("Model", "Agent", "ai_languageModel"),
        ("Tool", "Agent", "ai_tool"),
    ]
    evals = {"e": an_eval("Agent", {"Start": [{"chatInput": "Hello"}]})}
    [call] = replayed(repo, workflow(nodes, wires), evals, model)["e"]["calls"]
    assert call["answer"] == "QUIET"


@pytest.mark.parametrize("parameters", [{}, None])
def test_code_that_is_emptied_is_a_regression_with_a_fix(repo, parameters):
    working = code("Pass", "return items;")
    checked = an_eval("Pass", {"Start": [{"n": 1}]}, [{"equals": [{"n": 1}]}])
    files = {"evalbot.yaml": settings(), "evals/flow/e.yaml": checked}
    repo.commit(files | {FILE: workflow([start(), working])})
    ran = repo.write({FILE: workflow([start(), working | {"parameters": parameters}])}).check()
    assert (ran.only["verdict"], len(ran.json["fixes"])) == ("regression", 1)
