import json

import pytest

from tests.support.records import jsonl, made, recorded
from tests.support.repos import settings

LINE = {"workflow": "support", "trigger": {"n": 1}, "steps": {"ticket": {"output": "é"}}}
RECORD = {"format": 1, "source": "import", "workflow": "w", "steps": {}}
ASK = {"kind": "agent", "prompt": "{{ trigger.question }}"}


def with_steps(repo, steps, **config):
    return repo.write({"evalbot.yaml": settings(**config), "workflows/w.yaml": {"steps": steps}})


def span(name, prompt=None, reply="ok", trace="t1", start=1, **more):
    messages = {"gen_ai.prompt.0.role": "user", "gen_ai.prompt.0.content": prompt}
    messages |= {"llm.request.type": "chat", "gen_ai.completion.0.content": reply}
    attributes = [{"key": k, "value": {"stringValue": v}} for k, v in messages.items() if v]
    times = {"startTimeUnixNano": str(start), "endTimeUnixNano": str(start + 1)}
    ids = {"traceId": trace, "spanId": f"{name}{start}"}
    return {"name": name, "attributes": attributes if prompt else [], **ids, **times, **more}


def export(*spans):
    return {"resourceSpans": [{"scopeSpans": [{"spans": list(spans)}]}]}


def test_a_prompt_gives_away_the_fields_that_its_template_read(repo):
    prompt = "For {{ inputs.team }}: {{ steps.fetch.output.body }}\nTags: {{ trigger.tags }}\n"
    fetch = {"kind": "python", "code": "return 1"}
    steps = {"fetch": fetch, "classify_ticket": {"kind": "llm", "prompt": prompt}}
    said = span("Classify Ticket", 'For sales: Late\nagain\nTags: ["a", "b"]', '{"urgent": true}')
    with_steps(repo, steps).write({"t.json": export(said)}).evalbot("import", "t.json")
    written = made(repo, "@1", "classify_ticket")
    assert (written["inputs"], written["trigger"]) == ({"team": "sales"}, {"tags": ["a", "b"]})
    assert written["steps"] == {"fetch": {"output": {"body": "Late\nagain"}}}
    assert written["expect"] == [{"path": "data.urgent", "equals": True}]
    assert "did not run" in repo.evalbot("make", "@1", "fetch").err


def test_a_prompt_that_does_not_fit_its_template_is_said_to(repo):
    with_steps(repo, {"s": ASK | {"prompt": "Answer: {{ trigger.q }}"}})
    ran = repo.write({"t.json": export(span("s", "Reply: hi"))}).evalbot("import", "t.json")
    assert ran.code == 0
    assert "does not show `trigger.q`" in ran.out
    assert "does not hold `trigger.q`" in repo.evalbot("make", "@1", "s").err


def test_a_span_with_an_error_is_a_failed_step(repo):
    failed = span("s", "hi", None, status={"code": 2, "message": "overloaded"})
    with_steps(repo, {"s": ASK}).write({"t.json": export(failed)}).evalbot("import", "t.json")
    step = recorded(repo)[0].steps["s"]
    assert (step.status, step.error) == ("failed", "overloaded")


def test_a_trace_that_fits_two_workflows_needs_one_named(repo):
    with_steps(repo, {"s": ASK}).write({"workflows/v.yaml": {"steps": {"s": ASK}}})
    repo.write({"t.json": export(span("s", "hi"))})
    assert "choose with `--workflow`" in repo.evalbot("import", "t.json").err
    assert repo.evalbot("import", "t.json", "--workflow", "v").code == 0
    assert [run.workflow for run in recorded(repo)] == ["v"]


def test_importing_again_adds_nothing_but_a_new_map_counts(repo):
    with_steps(repo, {"a": ASK, "b": ASK})
    line = {"workflow": "w", "steps": {"a": {"output": 1}}}
    repo.write({"t.json": export(span("chat", "hi")), "l.jsonl": jsonl(line, line)})
    for new in (True, False):
        ran = repo.evalbot("import", "t.json", "l.jsonl", "--map", "chat=a", "--json")
        assert [run["new"] for run in ran.json["runs"]] == [new] * 3
    repo.evalbot("import", "t.json", "--map", "chat=b")
    assert [list(run.steps) for run in recorded(repo)] == [["a"], ["a"], ["b"]]
    assert len(list(repo.root.glob(".evalbot/runs/*"))) == 3


@pytest.mark.parametrize(
    ("bad", "said"),
    [
        (json.dumps(export(span("s", "hi", trace="t2")))[:-9], "cut off"),
        (json.dumps(export(span("s", "hi", trace="t2", attributes=[7]))), "malformed"),
        (json.dumps(export({"name": "s"})), "`traceId` is missing"),
        (json.dumps(export(span("other", "hi", trace="t2"))), "no step is named like `other`"),
        (json.dumps(export(span("s", "hi", None, trace="t2"))), "shows no step's output"),
        ('{"workflow": "w", "steps": {"s": {"result": 1}}}', "`steps.s.result`"),
        ('{"workflow": "nope", "steps": {"s": {"output": 1}}}', "no workflow `nope`"),
        ('{"workflow": "w", "steps": {"s": {"output": 1, "output": 2}}}', "given twice"),
        ('{"workflow": "w", "steps": {"s": {"output": 1e999}}}', "too large"),
        (json.dumps(RECORD | {"steps": {"s": {"usage": {"seconds": "inf"}}}}), "finite number"),
        (json.dumps(RECORD | {"created": "0001-01-01T00:00+14:00"}), "`created` is outside"),
        ('{"format": 2}', "upgrade evalbot"),
        pytest.param("[" * 100_000, "nested too deeply", id="deep"),
        ("7", "neither a trace nor a run"),
    ],
)
def test_a_bad_line_is_named_and_the_others_load(repo, bad, said):
    good = jsonl(export(span("s", "hi"))), jsonl({"workflow": "w", "steps": {"s": {"output": 1}}})
    lines = good[0] + bad.encode() + b"\n" + good[1]
    ran = with_steps(repo, {"s": ASK}).write({"a.jsonl": lines}).evalbot("import", "a.jsonl")
    assert ran.code == 2
    assert "a.jsonl:2: " in ran.err
    assert said in ran.err
    assert len(recorded(repo)) == 2


def test_a_bad_file_is_named_and_the_others_load(support):
    cut = json.dumps(export(span("ticket", "hi")), indent=1)[:60].encode()
    support.write({"cut.json": cut, "empty.json": b"", "good.json": [LINE]})
    ran = support.evalbot("import", "cut.json", "empty.json", "gone.json", "good.json", "--json")
    assert [(p["file"], p["line"]) for p in ran.json["problems"]] == [
        ("cut.json", cut.count(b"\n") + 1),
        ("empty.json", 1),
        ("gone.json", 1),
    ]
    assert len(recorded(support)) == 1


def test_windows_files_and_unusual_line_separators_read_the_same(support):
    line = json.dumps(LINE | {"trigger": "a\u2028b"}, ensure_ascii=False)
    support.write({"a.jsonl": f"\ufeff{line}\r\n\r\n{line}".encode()}).evalbot("import", "a.jsonl")
    assert [run.trigger for run in recorded(support)] == ["a\u2028b"] * 2


def test_keys_in_an_import_are_not_stored(support):
    key = "sk-" + "a1B2" * 8
    support.write({"a.jsonl": jsonl(LINE | {"trigger": {"log": f"use {key}", "password": "x9"}})})
    support.evalbot("import", "a.jsonl")
    assert recorded(support)[0].trigger == {
        "log": "use redacted-secret-1",
        "password": "redacted-secret-2",
    }


def test_a_span_without_a_readable_time_says_so(support):
    support.write({"t.json": export(span("ticket", "hi", startTimeUnixNano="noon"))})
    assert "its start time is not a number" in support.evalbot("import", "t.json").text


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_lines_may_end_in_any_way(support, end):
    lines = (json.dumps(LINE | {"trigger": {"n": n}}) + end for n in range(2))
    support.write({"runs.jsonl": "".join(lines).encode()})
    assert support.evalbot("import", "runs.jsonl").code == 0
    assert len(recorded(support)) == 2


def test_a_model_that_is_no_name_is_left_out(repo):
    said = span("s", "hi")
    said["attributes"].append({"key": "llm.model_name", "value": {"arrayValue": {}}})
    with_steps(repo, {"s": ASK}).write({"t.json": export(said)}).evalbot("import", "t.json")
    assert recorded(repo)[0].steps["s"].trace[0].model is None


def test_a_value_of_the_wrong_type_is_named_by_its_trace(repo):
    odd = span("s", attributes=[{"key": "a", "value": [1]}])
    ran = with_steps(repo, {"s": ASK}).write({"t.json": export(odd)}).evalbot("import", "t.json")
    assert "t.json:1: a span of trace t1 is malformed: a value has the wrong type" in ran.err
