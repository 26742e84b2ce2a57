"""Coverage of what a workflow's own file holds: templates, inline code and n8n's nodes."""

from tests.coverage.shop import lines, results
from tests.n8n.building import FILE, an_eval, chat_model, code, node, replayed, start, workflow
from tests.support.repos import settings

W = "workflows/w.yaml"
OK = [{"contains": "ok"}]

STEPS = """
steps:
  reply:
    kind: llm
    system_file: system.md
    prompt: |
      Answer this OLD ticket. {{ artifacts.faq }}
      {# An OLD comment. #}
      {% if trigger.tier == "OLD" %}
      Be brief, OLD friend.
      {{ trigger.OLD }}
      {% else %}
      Be brief, OLD friend.
      {% endif %}
  total:
    kind: python
    code: |
      if trigger["n"] > len("OLD"):
          return "OLD"
      return ["ok",
              "OLD"]
"""


def test_each_branch_of_a_template_and_of_inline_code_needs_an_eval(repo, model):
    files = {
        W: STEPS,
        "system.md": "You are OLD.\n{% for x in trigger.past %}Mind {{ x }}, OLD.{% endfor %}\n",
        "artifacts/faq.md": "An OLD answer.\n",
    }
    trigger = {"tier": "free", "past": [], "n": 1}
    evals = {
        f"evals/w/{step}.yaml": {"step": step, "trigger": trigger, "expect": OK}
        for step in ("reply", "total")
    }
    repo.commit(files | evals | {"evalbot.yaml": settings(model)})
    for file in files:
        repo.replace(file, "OLD", "NEW")
    ran = repo.check("--no-fix")
    rows = {(row["file"], row["tested"]): row["lines"] for row in ran.json["coverage"]}
    assert rows == {
        (W, False): [9, 10, 18],
        (W, True): [6, 8, 12, 17, 20],
        ("system.md", False): [2],
        ("system.md", True): [1],
        ("artifacts/faq.md", True): [1],
    }


def test_a_step_without_an_eval_is_one_gap_with_its_lines(repo, model):
    repo.commit(
        {W: STEPS, "system.md": "Hello.", "artifacts/faq.md": "", "evalbot.yaml": settings()}
    )
    repo.replace(W, "this OLD ticket", "this ticket")
    assert lines(repo, repo.check(), False) == ["Answer this ticket. {{ artifacts.faq }}"]
    [gap] = [
        line for line in repo.evalbot("check", "--base", "HEAD").out.split("\n") if "! " in line
    ]
    assert gap.endswith(f"no runnable eval replays it (prompt text in `{W}:6`)")


def test_a_branch_of_a_code_node_is_quoted_since_its_file_has_it_on_one_line(repo):
    source = "if ($json.vip) {\n  return [{queue: 'OLD'}];\n}\nreturn [{queue: 'ok'}];"
    evals = {"e": an_eval("Route", {"Start": [{}]}, [{"path": "[0].queue", "equals": "ok"}])}
    replayed(repo, workflow([start(), code("Route", source)]), evals)
    repo.commit()
    repo.replace(FILE, "OLD", "NEW")
    [line] = lines(repo, repo.check(), False)
    assert line.startswith('"jsCode"')
    assert "`return [{queue: 'NEW'}];`" in repo.evalbot("check", "--base", "HEAD").out


def agent_with(*helpers):
    given = {"promptType": "define", "text": "=Sort {{ $json.id }} well.", "hasOutputParser": True}
    nodes = [start(), node("Agent", "ai.agent", 2, given), chat_model(), *(n for n, *_ in helpers)]
    wires = [("Start", "Agent"), ("Model", "Agent", "ai_languageModel")]
    return workflow(nodes, wires + [(helper["name"], *wire) for helper, *wire in helpers])


def test_the_model_that_mends_a_reply_is_tested_only_by_a_bad_reply(repo, model):
    example = {"jsonSchemaExample": '{"queue": "a"}', "autoFix": True}
    flow = agent_with(
        (node("Parser", "ai.outputParserStructured", 1.3, example), "Agent", "ai_outputParser"),
        (chat_model("Mender", "gpt-OLD"), "Parser", "ai_languageModel"),
    )
    good = '{"output": {"queue": "ok"}}'
    model.respond = good
    expect = [{"path": "[0].output.queue", "equals": "ok"}]
    replayed(repo, flow, {"e": an_eval("Agent", {"Start": [{"id": 1}]}, expect)}, model)
    repo.commit()
    repo.replace(FILE, "gpt-OLD", "gpt-NEW")
    [step] = repo.check().json["uncovered"]
    assert step["why"] == "`Mender` changed, and no eval gets as far as asking it"
    model.respond = lambda request: good if "Correct" in request.prompt else "no JSON"
    ran = repo.check("--no-cache")
    assert (ran.only["verdict"], ran.json["uncovered"]) == ("passed", [])


def test_a_nodes_prompt_is_sent_and_its_code_tool_is_not_called(repo, model):
    tool = node("Look up", "ai.toolCode", 1.2, {"description": "Finds.", "jsCode": "return 'OLD';"})
    evals = {
        "e": an_eval("Agent", {"Start": [{"id": 1}]}, [{"path": "[0].output", "equals": "ok"}])
    }
    replayed(repo, agent_with((tool, "Agent", "ai_tool")), evals, model)
    repo.commit()
    repo.replace(FILE, "OLD", "NEW").replace(FILE, "well.", "with care.")
    assert results(repo.check()) == {(FILE, "prompt text"): True, (FILE, "code"): False}
