"""The behaviour diff of a check, and the request that each failing eval began to differ with."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from evalbot.engine.behaviour.differences import Sides
from evalbot.engine.behaviour.rows import edit_in, merged
from evalbot.engine.evaluator import Compared
from evalbot.engine.sample import Sample
from evalbot.matching.word_diff import Edit, words_of
from evalbot.plan.selection import Selection
from evalbot.results import Aspect, Difference, Usage
from evalbot.values import Json, to_text

# A smaller change in tokens or cost is not told.
LEAST_CHANGE = 0.1
_MOST_EDITS_SHOWN = 6
# Of one aspect of a step, in one eval.
_MOST_ROWS = 12
# For each step, of the replays that tell what varies by itself.
_MOST_SECOND_REPLAYS = 4
_MAY_VARY = ("params", "prompt", "tool_calls", "tool_errors", "output")


async def behaviour_diff(
    selection: Selection, compared: Mapping[str, Compared], is_wanted: bool
) -> list[Difference]:
    """Also sets `compared` on the results, and `request_diff` even if the rest is not wanted."""
    rows: list[Difference] = []
    noise = _Noise()
    usage: defaultdict[tuple[str, str], list[tuple[str, Sides]]] = defaultdict(list)
    for key, one in compared.items():
        result = one.result
        if not (one.trial and one.trial.step_changed and one.base and _was_judged(one.head[0])):
            continue
        result.compared = _was_judged(one.base[0]) if is_wanted else None
        if not _was_judged(one.base[0]) or (result.outcome == "passed" and not is_wanted):
            continue
        renames = selection.changes[result.workflow].renames
        sides = Sides(result.workflow, one.base[0], one.head[0], renames)
        requests = list(sides.by_request())
        found = [row for request in requests for row in request]
        found += sides.in_results() if is_wanted else ()
        await noise.learn(one, found, renames)
        if result.outcome != "passed":
            result.request_diff = _as_text(next(filter(None, map(noise.without, requests)), []))
        if is_wanted:
            rows += _first_of_each_aspect(noise.without(found), key)
            for step in one.head[0].runs:
                usage[result.workflow, step].append((key, sides))
    rows = merged(rows)
    for row in rows:
        # No model's luck takes the same call from every eval.
        if row.what == "model_calls" and 1 < len(row.evals) == len(usage[row.workflow, row.step]):
            row.sampled = False
    changed = {(row.workflow, row.step) for row in rows}
    rows += (row for step in usage if step in changed for row in _in_usage(*step, usage[step]))
    return merged(rows)


class _Noise:
    """The places that differ between two replays of the base too, such as made-up ids."""

    def __init__(self) -> None:
        self._looked_at: set[object] = set()
        self._varying: set[object] = set()
        self._replays: Counter[object] = Counter()

    async def learn(self, one: Compared, found: list[Difference], renames: dict[str, str]) -> None:
        """Replays the base once more where a difference is in a new place. No model is asked."""
        step = one.result.workflow, one.result.step
        places = {_place_of(row) for row in found if row.what in _MAY_VARY and not row.sampled}
        if places <= self._looked_at or self._replays[step] >= _MOST_SECOND_REPLAYS:
            return
        self._looked_at |= places
        self._replays[step] += 1
        assert one.trial is not None
        assert one.trial.base is not None
        again = await one.trial.base.take(0, "only")
        twice = Sides(one.result.workflow, one.base[0], again, {})
        rows = [row for request in twice.by_request() for row in request]
        # It may have lacked a reply or a live tool.
        if again.outcome == one.base[0].outcome and again.failure == one.base[0].failure:
            rows += twice.in_results()
        for row in rows:
            row.step = renames.get(row.step, row.step)
            if row.what in _MAY_VARY:
                self._varying.add(_place_of(row))

    def without(self, rows: list[Difference]) -> list[Difference]:
        return [row for row in rows if _place_of(row) not in self._varying]


def _place_of(row: Difference) -> object:
    """The same in every eval: without indexes, and in a text the word that leads up to it."""
    edit = edit_in(row)
    lead = tuple(words_of(edit.before)[-2:]) if edit else ()
    return row.workflow, row.step, row.what, re.sub(r"\[\d+\]", "[]", row.about), lead


def _first_of_each_aspect(rows: list[Difference], key: str) -> Iterator[Difference]:
    counts: Counter[object] = Counter()
    for row in merged(rows):
        counts[row.step, row.what] += 1
        if counts[row.step, row.what] <= _MOST_ROWS:
            yield row.model_copy(update={"evals": [key]})


def _was_judged(sample: Sample) -> bool:
    return sample.outcome in ("passed", "failed")


def _in_usage(workflow: str, step: str, pairs: Sequence[tuple[str, Sides]]) -> Iterator[Difference]:
    olds = [_replies(sides.base, step, sides.renames) for _, sides in pairs]
    news = [_replies(sides.head, step, {}) for _, sides in pairs]
    aspects: dict[Aspect, str] = {"tokens": "tokens", "cost": "cost_usd"}
    for what, field in aspects.items():
        amounts = [[getattr(used, field) for one in side for used in one] for side in (olds, news)]
        if None in amounts[0] + amounts[1]:
            continue
        base, head = (round(sum(side), 8) for side in amounts)
        if abs(head - base) > LEAST_CHANGE * base:
            yield Difference(
                workflow=workflow,
                step=step,
                what=what,
                base=base,
                head=head,
                evals=[key for key, _ in pairs],
                sampled=any(sides.had_other_answers for _, sides in pairs),
            )


def _replies(sample: Sample, step: str, renames: Mapping[str, str]) -> list[Usage]:
    """What each took, at its full price."""
    events = (event for event in sample.trace if renames.get(event.step or "", event.step) == step)
    return [event.usage for event in events if event.usage]


def _as_text(rows: list[Difference]) -> str | None:
    lines = [_line(row) for row in rows if not row.sampled]
    more = ["…"] if len(lines) > _MOST_EDITS_SHOWN else []
    return "\n".join(lines[:_MOST_EDITS_SHOWN] + more) or None


def _line(row: Difference) -> str:
    if row.what == "model_calls" and row.base > row.head:
        return f"not sent: {Edit('', row.about, '', '').marked}"
    if row.what == "model_calls":
        return f"also sent: {Edit('', '', row.about, '').marked}"
    label = {"tools_offered": "tools", "prompt": ""}.get(row.what, row.what)
    edit = edit_in(row) or Edit("", _plain(row.base), _plain(row.head), "")
    return f"{' '.join([*label.split(), *row.about.split()])}: {edit.marked}"


def _plain(value: Json) -> str:
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return ", ".join(value)
    return "" if value is None else to_text(value)
