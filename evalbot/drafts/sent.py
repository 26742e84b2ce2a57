"""Checks on what a whole workflow sent, and on what it ended with."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping

from evalbot.drafts import expecting
from evalbot.drafts.fullness import is_blank
from evalbot.matching.requests import has_arguments
from evalbot.plan.reads import readers_of
from evalbot.privacy.masker import masked_answer
from evalbot.privacy.shapes import MASK
from evalbot.records.requests import is_a_request
from evalbot.results import StepRun, ToolCall
from evalbot.spec.workflow import Workflow
from evalbot.values import Json, JsonObject, leaves, same, to_json

MOST_CALLS_OF_A_STEP = 3
LONGEST_ARGUMENT = 1000
# With so many words in a row from a model's answer, a text may be worded otherwise next time.
_QUOTATION = 3

_LEFT_OUT = object()


def checks_on(
    ran: Mapping[str, StepRun],
    asked: Mapping[str, StepRun],
    workflow: Workflow,
    fixtures: JsonObject,
) -> list[JsonObject]:
    """`ran` are the steps of a replay, for which those that `asked` a model were fixtures."""
    loose = _after(asked, workflow)
    said = {words for run in asked.values() for words in _quotations(run.output)}
    callers = Counter(tool for run in ran.values() for tool in {call.tool for call in run.calls})
    checks = [c for run in asked.values() for c in expecting.call_checks(run.calls, fixtures)]
    for key, run in ran.items():
        for tool in dict.fromkeys(call.tool for call in run.calls):
            where = {"step": key} if callers[tool] > 1 else {}
            calls = [call for call in run.calls if call.tool == tool]
            found = _of_calls(calls, said if key in loose else None)
            checks += [where | check for check in found]
    given = fixtures.get("steps", {})
    used = {call.tool for run in (*ran.values(), *asked.values()) for call in run.calls}
    used |= {workflow.steps[key].traits.tool or "" for key in given}
    tools = dict.fromkeys(step.traits.tool for step in workflow.steps.values())
    checks += [{"not_called": tool} for tool in tools if tool and tool not in used]
    done = {key: run for key, run in {**ran, **asked}.items() if run.status == "succeeded"}
    for key, run in done.items():
        if workflow.steps[key].traits.tool or done.keys() & readers_of(key, workflow):
            continue
        if key in loose or key in asked:
            own = expecting.loose_checks(run.output, [], fixtures)
        else:
            own = expecting.exact_checks(run.output, [])
        checks += [{"step": key} | check for check in own if same(masked_answer(check), check)]
    return checks


def _after(keys: Collection[str], workflow: Workflow) -> set[str]:
    """The steps that read those, or read one that does."""
    found = list(keys)
    for key in found:
        found += [reader for reader in readers_of(key, workflow) if reader not in found]
    return set(found)


def _of_calls(calls: list[ToolCall], said: Collection[str] | None) -> Iterator[JsonObject]:
    """`said` is None where no model has a hand in them, so that their number is sure too."""
    tool, wanted = calls[0].tool, []
    for call in calls[:1] if said is not None else calls:
        args = call.args if isinstance(call.args, dict) else {}
        if is_a_request(call):
            args = {name: value for name, value in args.items() if name != "headers"}
        steady = _steady(args, masked_answer(args), said or ())
        if steady is not _LEFT_OUT and steady not in wanted:
            wanted.append(steady)
    if said is not None:
        yield {"called": tool} | ({"with": wanted[0]} if wanted else {})
        return
    for args in wanted[:MOST_CALLS_OF_A_STEP]:
        times = sum(has_arguments(tool, call.args, args) for call in calls)
        yield {"called": tool, "with": args, "times": times}
    if not 0 < len(wanted) <= MOST_CALLS_OF_A_STEP:
        yield {"called": tool, "times": len(calls)}


def _steady(value: Json, masked: Json, said: Collection[str]) -> Json:
    """Without secrets, a model's wording, and what is blank or too long to read."""
    if isinstance(value, dict) and isinstance(masked, dict):
        inner = {key: _steady(item, masked.get(key), said) for key, item in value.items()}
        kept = {k: item for k, item in inner.items() if item is not _LEFT_OUT and k != "$from"}
        return kept or _LEFT_OUT
    text = to_json(value)
    if not same(value, masked) or MASK in text or '"$from"' in text or len(text) > LONGEST_ARGUMENT:
        return _LEFT_OUT
    is_empty = is_blank(value) and not isinstance(value, int | float)
    return _LEFT_OUT if is_empty or any(words in said for words in _quotations(value)) else value


def _quotations(value: Json) -> Iterator[str]:
    for _, text in leaves(value):
        # A script without spaces has a word in each sign.
        words = re.findall(r"[\u2e80-\u9fff]|\w+", text.lower()) if isinstance(text, str) else []
        for start in range(len(words) - _QUOTATION + 1):
            yield " ".join(words[start : start + _QUOTATION])
