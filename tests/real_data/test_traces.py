"""Traces that real libraries wrote."""

import pytest

from tests.support.needs import REAL_DATA
from tests.support.records import made, recorded
from tests.support.repos import settings

ASK = {"kind": "agent", "prompt": "{{ trigger.question }}"}

# Each file's outermost span, and for each trace its model calls, tools and final text.
RIGHT_ANSWERS = {
    "openinference-rag-earnings.json": (
        "main",
        [(1, "", "Meta Platforms Inc.'s revenue in Q4 2023 was $40.1 billion.")],
    ),
    "openinference-smol-research.json": (
        "main",
        [
            (
                6,
                "web_search final_answer",
                "Thought: We have already obtained a thorough summary of AI t",
            )
        ],
    ),
    "openllmetry-openai-tool-loop.json": (
        "answer_ticket",
        [
            (
                3,
                "lookup_order track_parcel",
                "Order A-1001 has shipped and should arrive on 4 March. Its t",
            )
        ],
    ),
    "openllmetry-openai-two-traces.json": (
        "openai.chat",
        [
            (1, "", '{"category": "billing", "urgent": false}'),
            (1, "", '{"category": "shipping", "urgent": true}'),
        ],
    ),
    "otel-openai-agents-nested.spans.json": (
        "Agent Workflow",
        [
            (
                8,
                "ask_research_specialist lookup_stock_price ask_math_specialist "
                "multiply_numbers multiply_numbers",
                "The current stock price of Amazon (AMZN) is $240.98. Therefo",
            )
        ],
    ),
    "otel-pydantic-ai-parallel-tools.json": (
        "support",
        [
            (
                3,
                "lookup_order lookup_order track_parcel",
                "A-1001 has shipped and arrives on 4 March; A-1002 is still b",
            )
        ],
    ),
    "otel-pydantic-ai-weather.spans.json": (
        "agent",
        [(2, "get_weather", "The current weather in Seattle is 62°F and cloudy with light")],
    ),
}


def with_steps(repo, steps, **config):
    return repo.write({"evalbot.yaml": settings(**config), "workflows/w.yaml": {"steps": steps}})


def trace(name):
    return REAL_DATA / "traces" / name


@pytest.mark.parametrize("name", RIGHT_ANSWERS)
def test_each_dialect_gives_the_right_answers_and_an_eval(repo, name):
    outermost, answers = RIGHT_ANSWERS[name]
    ran = with_steps(repo, {"s": ASK}).evalbot("import", trace(name), "--map", f"{outermost}=s")
    assert ran.code == 0, ran.text
    steps = [run.steps["s"] for run in reversed(recorded(repo))]
    assert [
        (step.usage.turns, " ".join(call.tool for call in step.calls), step.output["text"][:60])
        for step in steps
    ] == answers
    assert made(repo, "@1", "s")["trigger"]["question"]
    assert repo.evalbot("list", "--json").only["fit"] == "current"


def test_nested_agents_are_steps_of_their_own(repo):
    with_steps(repo, {"coordinator": ASK, "math_specialist": ASK | {"prompt": "{{ inputs.sum }}"}})
    ran = repo.evalbot("import", trace("otel-openai-agents-nested.spans.json"), "--json")
    [run] = recorded(repo)
    lead, maths = run.steps["coordinator"], run.steps["math_specialist"]
    assert [call.tool for call in lead.calls] == ["ask_research_specialist", "ask_math_specialist"]
    assert (lead.usage.turns, [call.answer for call in maths.calls]) == (3, [240000, 0])
    assert run.inputs == {"sum": "240.98 multiplied by 1000"}
    assert "`research_specialist.agent`" in ran.json["unmapped"][0]["message"]


@pytest.mark.parametrize("outer", ["answer_ticket", "openai.*"])
def test_tool_answers_are_found_in_the_next_prompt(repo, outer):
    with_steps(repo, {"s": ASK}, tools={"lookup.order": {}})
    repo.evalbot("import", trace("openllmetry-openai-tool-loop.json"), "--map", f"{outer}=s")
    assert made(repo, "@1", "s")["stubs"] == {
        "lookup.order": {"returns": {"status": "shipped", "tracking": "TRK-42"}},
        "track_parcel": {"returns": {"arrives": "4 March"}},
    }
