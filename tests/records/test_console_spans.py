"""Spans as Python's OpenTelemetry SDK writes them, with `to_json()` or its console exporter."""

import json
from datetime import UTC, datetime

import pytest

from tests.support.records import recorded
from tests.support.repos import settings

STEPS = {name: {"kind": "python", "code": "return 1"} for name in ("total", "post")}


def span(name, number, attributes, status=None):
    return {
        "name": name,
        "context": {"trace_id": "0x" + "5f" * 16, "span_id": f"0x{number:016x}"},
        "kind": "SpanKind.INTERNAL",
        "parent_id": f"0x{1:016x}" if number > 1 else None,
        "start_time": f"2026-03-01T09:00:0{number}.000000Z",
        "end_time": f"2026-03-01T09:00:0{number}.500000Z",
        "status": status or {"status_code": "UNSET"},
        "attributes": attributes,
        "events": [],
    }


SPANS = [
    span("total", 2, {"output.value": "5", "output.mime_type": "application/json"}),
    span("post", 3, {}, {"status_code": "ERROR", "description": "ValueError: boom"}),
    span("run", 1, {"input.value": '{"prices": [2, 3]}', "input.mime_type": "application/json"}),
]


def printed(spans, indent=4):
    return "".join(json.dumps(one, indent=indent) + "\n" for one in spans)


@pytest.fixture
def project(repo):
    return repo.write({"evalbot.yaml": settings(), "workflows/w.yaml": {"steps": STEPS}})


@pytest.mark.parametrize(
    "text",
    [printed(SPANS), printed(SPANS).replace("\n", "\r\n"), printed(SPANS, None), json.dumps(SPANS)],
    ids=["console", "console on Windows", "a span a line", "a list"],
)
def test_they_are_imported(project, text):
    assert project.write({"t.json": text.encode()}).evalbot("import", "t.json").code == 0
    [run] = recorded(project)
    assert (run.trigger, run.steps["total"].output) == ({"prices": [2, 3]}, 5)
    assert (run.steps["post"].status, run.steps["post"].error) == ("failed", "ValueError: boom")
    assert run.created == datetime(2026, 3, 1, 9, 0, 1, tzinfo=UTC)


def test_what_the_app_printed_between_them_is_named_by_its_line(project):
    first = printed(SPANS[:1])
    project.write({"t.json": first + "Posting\n" + printed(SPANS[1:])})
    ran = project.evalbot("import", "t.json")
    assert (ran.code, f"t.json:{len(first.splitlines()) + 1}: " in ran.err) == (2, True)
    assert list(recorded(project)[0].steps) == ["total", "post"]


@pytest.mark.parametrize("imports", [[["a.json", "b.json"]], [["a.json"], ["b.json"]]])
def test_one_part_of_a_trace_does_not_replace_another(project, imports):
    parts = {"a.json": printed(SPANS[:1]), "b.json": printed(SPANS[1:])}
    project.write(parts | {"joined.json": "".join(parts.values())})
    *_, ran = [project.evalbot("import", *files) for files in imports]
    assert (ran.code, "other steps of this trace are in `a.json`" in ran.err) == (2, True)
    assert project.evalbot("import", "joined.json").code == 0
    assert list(recorded(project)[0].steps) == ["total", "post"]
