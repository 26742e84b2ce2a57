"""An eval's fixtures from a recorded run: only what the step reads."""

from collections.abc import Collection

from evalbot.records.freshness import seen_by
from evalbot.records.requests import answer_of, is_a_request, stubs_of
from evalbot.results import ToolCall
from evalbot.results.recorded import RecordedRun
from evalbot.spec.workflow import Workflow
from evalbot.values import Json, JsonObject, KeyPath, same


def fixtures_for(run: RecordedRun, step_key: str, workflow: Workflow) -> JsonObject:
    """The keys of an eval, without those that would be empty. They are not scrubbed yet."""
    step, known = workflow.steps[step_key], seen_by(step_key, run, workflow)
    read = _only(known, step.reads().paths)
    defaults, calls = workflow.inputs, run.steps[step_key].calls if step_key in run.steps else []
    if step.traits.app:
        # The app's own tools ran in the sandbox, and will again. A stub would skip their code.
        calls = [call for call in calls if call.source != "sandbox"]
    fixtures = {
        "step": step_key,
        "trigger": read.get("trigger", {}),
        "inputs": {
            name: value
            for name, value in read.get("inputs", {}).items()
            if name not in defaults or not same(known["inputs"][name], defaults[name])
        },
        "steps": {
            key: _fixture(seen, known["steps"][key]) for key, seen in read.get("steps", {}).items()
        },
        "stubs": stubs_for(workflow.calls_to_stub(calls)),
    }
    if step.reads_the_clock():
        fixtures["now"] = run.created.isoformat(timespec="seconds")
    return {key: value for key, value in fixtures.items() if value != {}}


def _only(value: Json, paths: Collection[KeyPath]) -> Json:
    """The parts of `value` that the paths lead to."""
    if () in paths:
        return value
    below: dict[str, list[KeyPath]] = {}
    for first, *rest in paths:
        below.setdefault(str(first), []).append(tuple(rest))
    if isinstance(value, dict):
        return {key: _only(item, below[key]) for key, item in value.items() if key in below}
    if isinstance(value, list) and all(key.isdecimal() for key in below):
        # The items that are not read only hold the places of those that are.
        kept = enumerate(value[: max(map(int, below)) + 1])
        return [_only(item, below[str(i)]) if str(i) in below else None for i, item in kept]
    return value


def _fixture(read: JsonObject, whole: JsonObject) -> JsonObject:
    if whole["status"] == "succeeded":
        return {"output": read["output"]} if "output" in read else {"status": "succeeded"}
    said = {"status": whole["status"], "output": read.get("output"), "error": whole["error"]}
    return {key: value for key, value in said.items() if value is not None}


def stubs_for(calls: list[ToolCall]) -> JsonObject:
    by_tool: dict[str, list[ToolCall]] = {}
    for call in calls:
        # A query has no outside to stand in for, and a refused call never reached its tool.
        if call.tool != "builtin.json_query" and not (call.source == "default" and call.error):
            by_tool.setdefault(call.tool, []).append(call)
    stubs = {
        tool: stubs_of(made) if all(map(is_a_request, made)) else _answers(made)
        for tool, made in by_tool.items()
    }
    return {tool: answers for tool, answers in stubs.items() if answers}


def _answers(calls: list[ToolCall]) -> Json:
    answers = list(map(answer_of, calls))
    if all(same(answer, answers[0]) for answer in answers):
        return answers[0]
    arguments = [call.args if isinstance(call.args, dict) else {} for call in calls]
    stubs = []
    for own, answer in zip(arguments[:-1], answers, strict=False):
        when = {k: v for k, v in own.items() if not all(same(v, a.get(k)) for a in arguments)}
        stubs.append({"when": when} | answer if when else answer)
    # The last takes any arguments, since a model may word them differently next time.
    return [*stubs, answers[-1]]
