"""The apps in examples/apps, on the real SDKs and frameworks, in a real container.

One test holds all six, so that parallel test processes do not each build the layer.
"""

import json
import shutil

import pytest

from tests.support.model_server import ModelServer, UseTools
from tests.support.needs import PROJECT, docker_image

APPS = {
    "openai_sdk": "openai",
    "anthropic_sdk": "anthropic",
    "langgraph_agent": "openai",
    "agents_sdk": "openai-responses",
    "pydantic_ai_agent": "openai-responses",
    "plain_fetch": "openai",
}
KEY = "sk-the-real-key-of-this-test"
MORE_EVALS = {
    "unstubbed": {"expect": [{"not_called": "shop.refund"}]},
    "failing": {
        "stubs": {"shop.get_order": {"fails": "The shop is down"}},
        "expect": [{"path": "reply", "contains": "The shop is down"}],
    },
}
# A tool that raises, in the frameworks that hand its exception to the model and go on.
RAISING = """
    from agents import Agent, Runner, function_tool
    from langchain_core.tools import ToolException, tool

    @function_tool
    def shop_get_order(order_id: str) -> dict:
        "Looks an order up."
        raise KeyError("no such table")

    @tool
    def look_up(order_id: str) -> dict:
        "Looks an order up."
        raise ToolException("no such table")

    async def agents_sdk():
        agent = Agent("Support", model="any", tools=[shop_get_order])
        return (await Runner.run(agent, "Where is order 7?")).final_output

    def langchain():
        look_up.handle_tool_error = True
        return look_up.invoke({"order_id": "7"})
"""
# Agents that a step names itself. Each needs its context as an object.
NAMED = """
    from dataclasses import dataclass

    import agents
    import pydantic_ai
    from langchain_openai import ChatOpenAI
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph import START, MessagesState, StateGraph

    @dataclass
    class Shop:
        name: str = "no shop"

    def think(state, runtime):
        asked = [("system", runtime.context.name), *state["messages"]]
        return {"messages": [ChatOpenAI(model="any").invoke(asked)]}

    builder = StateGraph(MessagesState, context_schema=Shop).add_node(think)
    builder.add_edge(START, "think")
    graph = builder.compile(checkpointer=InMemorySaver())
    sdk = agents.Agent[Shop]("Support", model="any", instructions=lambda run, _: run.context.name)
    typed = pydantic_ai.Agent("openai:any", deps_type=Shop)
    typed.system_prompt(lambda run: run.deps.name)
"""
# These two apps do not catch a tool's exception.
CRASHES = [("openai_sdk", "failing"), ("anthropic_sdk", "failing")]


def obedient(request):
    answers = request.tool_answers
    if not answers:
        return UseTools(("shop_get_order", {"order_id": "7"}))
    if len(answers) == 1 and "lost" in answers[0]:
        amount = json.loads(answers[0])["total"] / (1 if "in full" in request.system else 2)
        return UseTools(("shop_refund", {"order_id": "7", "amount": amount}))
    return " | ".join(answers)


def copy_examples(repo, server):
    unwanted = shutil.ignore_patterns(".evalbot", "__pycache__", ".venv")
    shutil.copytree(PROJECT / "examples/apps", repo.root, dirs_exist_ok=True, ignore=unwanted)
    endpoint = {"model": "any", "base_url": server.url, "api_key_env": "MODEL_KEY"}
    models = {vendor: endpoint | {"provider": vendor} for vendor in ("openai", "anthropic")}
    # Each further worker would import its app again.
    more = f"concurrency: 2\nmodels: {json.dumps(models)}\n"
    # In the frameworks, this call now passes two points of interception.
    more = f"  shop.get_order: {{mutating: false, patch: 'shop:get_order'}}\n{more}"
    repo.write({"evalbot.yaml": repo.read("evalbot.yaml") + more})
    for app in APPS:
        for name, fields in MORE_EVALS.items():
            asked = {"step": "answer", "inputs": {"question": "Where is order 7?"}}
            if (app, name) not in CRASHES:
                repo.write({f"evals/{app}/{name}.yaml": asked | fields})
    repo.commit()


def run_raising_tools(repo, env):
    tools = {"agents_sdk": "shop.get_order", "langchain": "look_up"}
    steps = {name: {"kind": "python", "call": f"raising:{name}"} for name in tools}
    repo.write({"raising.py": RAISING, "workflows/raising.yaml": {"steps": steps}})
    for name, tool in tools.items():
        repo.write({f"evals/raising/{name}.yaml": {"step": name, "expect": [{"called": tool}]}})
    return repo.run("raising", env=env)


def run_named_agents(repo, env, server):
    server.respond = lambda request: f"{request.system} heard {len(request.messages)}"
    given = {"input": "{{ inputs.messages }}", "context": {"name": "Acme"}}
    steps = {n: {"kind": "python", "call": f"named:{n}", "with": given} for n in ("sdk", "typed")}
    steps["graph"] = {"kind": "python", "call": "named:graph", "output": "messages[-1].text"}
    repo.write({"named.py": NAMED, "workflows/named.yaml": {"steps": steps}})
    for name in steps:
        turns = {"turns": ["Hello", "Again"]}
        fields = {"step": name, "scenario": turns, "expect": [{"contains": "heard"}]}
        repo.write({f"evals/named/{name}.yaml": fields})
    return repo.run("named", env=env)


@pytest.mark.timeout(600)
def test_a_prompt_edit_is_caught_with_stubs_honoured_and_effects_held_back(repo):
    env = {"EVALBOT_IMAGE": docker_image(), "MODEL_KEY": KEY}
    with ModelServer(obedient) as server:
        copy_examples(repo, server)
        edited = {app: [path.name for path in repo.root.glob(f"{app}.*")] for app in APPS}
        for [file] in edited.values():
            assert "evalbot" not in repo.read(file)
            repo.replace(file, "in full", "by half")
        ran = repo.check("--no-fix", env=env)
        raised = run_raising_tools(repo, env)
        named = run_named_agents(repo, env, server)

    # The Agents SDK sends its instructions beside the messages.
    answers = {name: result["output"]["text"] for name, result in named.evals.items()}
    assert answers == {"graph": "no shop heard 4", "sdk": "Acme heard 3", "typed": "Acme heard 4"}

    for name, error in {"agents_sdk": "KeyError", "langchain": "ToolException"}.items():
        result = raised.evals[name]
        assert result["output"]
        assert "no such table" in result["calls"][0]["error"]
        assert result["calls"][0]["error"].startswith(error)
        assert result["outcome"] == "failed"

    assert (ran.code, ran.json["sandbox"]) == (1, "docker"), ran.text
    assert {step["workflow"]: step["because"] for step in ran.json["steps"]} == edited
    results = {result["id"]: result for result in ran.json["evals"]}
    # That app's tools are requests.
    unanswered = results.pop("plain_fetch/unstubbed")
    assert unanswered["outcome"] == "error"
    assert "`GET https://shop.invalid/orders/7`, and no stub answers it" in unanswered["reason"]
    for app in APPS:
        lost = results.pop(f"{app}/lost-order")
        assert lost["verdict"] == "regression", lost
        assert lost["samples"]["base"]["passed"] == lost["samples"]["base"]["taken"]
        lost["calls"] = [call for call in lost["calls"] if call["tool"] != "http.request"]
        calls = [(call["tool"], call["source"]) for call in lost["calls"]]
        assert calls == [("shop.get_order", "stub"), ("shop.refund", "default")], lost
        assert lost["calls"][1]["args"] == {"order_id": "7", "amount": 21}
        told = [json.loads(answer) for answer in lost["output"]["reply"].split(" | ")]
        assert told == [call["answer"] for call in lost["calls"]]
        assert lost["output"]["refunds"] == []
    for app in APPS.keys() - {"plain_fetch"}:
        [own] = results[f"{app}/unstubbed"]["calls"]
        assert (own["source"], "delivered" in str(own["answer"])) == ("sandbox", True)
    assert all(result["outcome"] == "passed" for result in results.values()), results
    assert {request.format for request in server.requests} == set(APPS.values())
    for headers in (request.headers for request in server.requests):
        assert KEY in headers.get("authorization", "") + headers.get("x-api-key", "")
