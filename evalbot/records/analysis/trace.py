"""`trace`: replays read turn by turn."""

import difflib
import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator

from evalbot.errors import UsageError
from evalbot.records.analysis.diff import compare
from evalbot.records.analysis.findings import (
    RunTrace,
    StepFigures,
    ToolFigures,
    TraceDiff,
    TraceReport,
    TraceRow,
)
from evalbot.records.analysis.history import History, case_named, is_within
from evalbot.records.analysis.sampled import Sampled
from evalbot.records.analysis.show import worst_first
from evalbot.records.store.trace_files import Trace, stored_traces
from evalbot.results import Event, Report, SideName
from evalbot.results.figures import passes_of, spread_of
from evalbot.results.recorded import RecordedRun
from evalbot.values import to_json
from evalbot.wording import plural, shorten

PROMPTS = ("system", "user", "assistant")


def trace(
    history: History,
    address: str = "@1",
    key: str | None = None,
    sample: int | None = None,
    side: SideName = "head",
) -> RunTrace:
    """One sample's trace; by default the first that did not pass, of the worst eval."""
    run = history.find(address)
    if not run.cases:
        raise UsageError(f"{run.record.id} replayed nothing")
    worst = worst_first(run.record) if isinstance(run.record, Report) else []
    keys = itertools.chain((result.key for result in worst if result.key in run.cases), run.cases)
    return _trace_of(
        history, run, next((k for k in keys if is_within(k, key)), key or ""), sample, side
    )


def trace_diff(
    history: History,
    before: str | None = None,
    after: str | None = None,
    key: str | None = None,
    samples: tuple[int, int] | None = None,
) -> TraceDiff:
    """Two traces side by side; by default those of the case that changed most."""
    old, new = history.find_two(before, after)
    if key not in new.cases:
        key = next((c.key for c in compare(old, new).cases if is_within(c.key, key)), key)
    if key is None:
        raise UsageError(f"{old.record.id} and {new.record.id} have no case in common")
    first, second = samples or (None, None)
    return aligned(_trace_of(history, old, key, first), _trace_of(history, new, key, second))


def aligned(before: RunTrace, after: RunTrace) -> TraceDiff:
    old, new = before.events, after.events
    matcher = difflib.SequenceMatcher(None, list(map(_gist, old)), list(map(_gist, new)))
    rows = [
        TraceRow(before=a, after=b, same=bool(a and b and _gist(a) == _gist(b)))
        for _, old_from, old_to, new_from, new_to in matcher.get_opcodes()
        for a, b in _paired(old[old_from:old_to], new[new_from:new_to])
    ]
    apart = {n: row.before or row.after for n, row in enumerate(rows) if not row.same}
    return TraceDiff(
        before=before.model_copy(update={"events": []}),
        after=after.model_copy(update={"events": []}),
        rows=rows,
        parts_at=next(iter(apart), None),
        acts_differently_at=next(
            (n for n, e in apart.items() if e and e.kind not in PROMPTS), None
        ),
    )


def trace_report(history: History, address: str = "@1", key: str | None = None) -> TraceReport:
    """Findings over all replays of a run. `key` may be an eval's id or one of its cases."""
    run = history.find(address)
    keys = {k for k in run.cases if is_within(k, key)}
    if key and not keys:
        case_named(key, run)
    steps: dict[str, list[tuple[int, int, int, int]]] = defaultdict(list)
    tools: dict[str, ToolFigures] = {}
    failures: Counter[str] = Counter()
    for found in traces_of(history, run):
        if found.side == "head" and found.key in keys:
            for step, events in itertools.groupby(found.events, lambda event: event.step):
                if step is not None:
                    steps[step].append(_counts(list(events)))
            failures.update(shorten(e.text, 200) for e in found.events if e.kind == "failure")
            _count_calls(found.events, tools)
    return TraceReport(
        run=run.record.id,
        passes=passes_of(sample.outcome for k in keys for sample in run.cases[k]),
        steps=[_step_figures(step, counts) for step, counts in steps.items()],
        tools=sorted(tools.values(), key=lambda tool: -tool.calls),
        failures=dict(failures.most_common()),
    )


def traces_of(history: History, run: Sampled) -> Iterator[Trace]:
    if isinstance(run.record, RecordedRun):
        return iter([Trace(key=run.record.workflow, events=run.samples[0].trace)])
    return stored_traces(history.root, run.record)


def _trace_of(
    history: History, run: Sampled, key: str, sample: int | None, side: SideName = "head"
) -> RunTrace:
    samples = run.cases[case_named(key, run)]
    if isinstance(run.record, Report):
        replays = (r for result in run.record.evals if result.key == key for r in result.replays)
        samples = [r for r in replays if r.side == side and r.outcome != "skipped"]
    elif side == "base":
        samples = []
    wanted = [found for found in samples if sample in (None, found.sample)]
    if not wanted:
        where = " on the base" if side == "base" else ""
        raise UsageError(f"{run.record.id} has {plural(len(samples), 'sample')}{where} of `{key}`")
    chosen = min(wanted, key=lambda found: found.outcome == "passed")
    for found in traces_of(history, run):
        if (found.key, found.side, found.sample) == (key, side, chosen.sample):
            return RunTrace(run=run.record.id, outcome=chosen.outcome, **dict(found))
    raise UsageError(f"{run.record.id} has no trace of `{key}`")


def _gist(event: Event) -> str:
    """What happened, without what it took."""
    call = event.call and [event.call.tool, event.call.args, event.call.answer, event.call.error]
    return to_json([event.kind, event.step, event.text, event.tools, call, event.output])


def _paired(old: list[Event], new: list[Event]) -> Iterator[tuple[Event | None, Event | None]]:
    """Like with like, so that an added system prompt does not shift everything after it."""
    matcher = difflib.SequenceMatcher(None, [e.kind for e in old], [e.kind for e in new], False)
    for tag, old_from, old_to, new_from, new_to in matcher.get_opcodes():
        ours, theirs = old[old_from:old_to], new[new_from:new_to]
        if tag == "equal":
            yield from zip(ours, theirs, strict=True)
        else:
            yield from ((event, None) for event in ours)
            yield from ((None, event) for event in theirs)


def _counts(events: list[Event]) -> tuple[int, int, int, int]:
    kinds = Counter(event.kind for event in events)
    tokens = sum(event.usage.tokens for event in events if event.usage)
    return kinds["failure"], kinds["reply"], tokens, kinds["call"]


def _step_figures(step: str, counts: list[tuple[int, int, int, int]]) -> StepFigures:
    failures, turns, tokens, calls = zip(*counts, strict=True)
    return StepFigures(
        step=step,
        replays=len(counts),
        failures=sum(failures),
        turns=spread_of(turns),
        tokens=spread_of(tokens),
        calls=spread_of(calls),
    )


def _count_calls(events: list[Event], tools: dict[str, ToolFigures]) -> None:
    made = set()
    for call in (event.call for event in events if event.call):
        tool = tools.setdefault(call.tool, ToolFigures(tool=call.tool))
        tool.calls += 1
        tool.failed += call.error is not None
        tool.repeated += (same := (call.tool, to_json(call.args))) in made
        made.add(same)
