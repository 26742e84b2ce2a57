"""Which workflow a trace is a run of, and which step each of its spans belongs to."""

from collections import Counter
from datetime import timedelta
from fnmatch import fnmatchcase

from evalbot.plan.paths import first_gap
from evalbot.records.freshness import lacking
from evalbot.records.importing.formats.source import Source
from evalbot.records.importing.traces import dialects
from evalbot.records.importing.traces.span import Span
from evalbot.records.importing.traces.steps import (
    NoOutput,
    loosely,
    model_calls,
    recorded_step,
    values_read,
)
from evalbot.results.recorded import UNDATED, RecordedRun, RecordedStep
from evalbot.spec.tools import all_tools
from evalbot.spec.workflow import Workflow
from evalbot.values import Json, KeyPath, digest, to_text
from evalbot.wording import plural, quoted_names

MOST_NAMES_LISTED = 12
# The step that a span stands for.
_Named = dict[Span, str]


def run_of(spans: list[Span], source: Source) -> RecordedRun | None:
    spans = sorted(spans, key=lambda span: (span.start, -span.end))
    line, trace = min(span.line for span in spans), f"trace {spans[0].trace}"
    if not (likeliest := _likeliest_workflows(spans, source)):
        advice = "say which is which with `--map SPAN=STEP`"
        source.refuse(line, f"{trace}: no step is named like {_listed(spans)}; {advice}")
        return None
    (workflow, named), *rivals = likeliest
    if rivals:
        names = " and ".join(f"`{each.name}`" for each, _ in likeliest)
        source.refuse(line, f"{trace} fits {names}; choose with `--workflow`")
        return None

    ids = {span.id for span in spans}
    root = next((span for span in spans if span.parent not in ids), spans[0])
    started_with = None if dialects.is_model_call(root) else dialects.input_of(root)
    run = RecordedRun(
        id=f"run_{digest([spans[0].trace, workflow.name])[:20]}",
        workflow=workflow.name,
        created=UNDATED + timedelta(microseconds=spans[0].start // 1000),
        source=source.name,
        trigger=started_with if isinstance(started_with, dict) else {},
    )
    by_step, rest = _spans_by_step(spans, named)
    calls = {key: model_calls(own) for key, own in by_step.items()}
    tools = all_tools(source.project.settings)
    for key, own in by_step.items():
        try:
            run.steps[key] = recorded_step(workflow.steps[key], own, calls[key], tools)
        except NoOutput as why:
            source.leave_out(own[0].line, f"{trace}: the span `{own[0].name}` {why}")
    if not run.steps:
        source.refuse(line, f"{trace} shows no step's output")
        return None
    if rest:
        source.leave_out(line, f"{trace}: no step for {_listed(rest)}")
    ran = list(run.steps)
    for key in ran:
        for path, value in values_read(workflow.steps[key], by_step[key][0], calls[key]).items():
            _fill_in(run, path, value, workflow)
    for key in ran:
        if paths := quoted_names(lacking(run, key, workflow)):
            source.leave_out(line, f"{trace} does not show {paths}, which `{key}` reads")
    run.steps = {key: run.steps[key] for key in workflow.steps if key in run.steps}
    return run


def _likeliest_workflows(spans: list[Span], source: Source) -> list[tuple[Workflow, _Named]]:
    """Those with a step in the trace: one that a span is named after, else by most steps."""
    names = {loosely(name) for span in spans for name in dialects.names_of(span)}
    by_fit: dict[tuple[bool, int], list[tuple[Workflow, _Named]]] = {}
    for workflow in source.project.workflows.values():
        if source.naming.workflow not in (None, workflow.name):
            continue
        if named := {span: key for span in spans if (key := _step_named(span, workflow, source))}:
            fit = loosely(workflow.name) in names, len(set(named.values()))
            by_fit.setdefault(fit, []).append((workflow, named))
    return by_fit[max(by_fit)] if by_fit else []


def _step_named(span: Span, workflow: Workflow, source: Source) -> str | None:
    names = dialects.names_of(span)
    for pattern, key in source.naming.steps_by_span.items():
        if key in workflow.steps and any(n == pattern or fnmatchcase(n, pattern) for n in names):
            return key
    if use := dialects.tool_use(span):
        names.append(use.name)
    loose = set(map(loosely, names)) - {""}
    by_key = (key for key in workflow.steps if key in names or loosely(key) in loose)
    tools = {key: step.traits.tool for key, step in workflow.steps.items()} if use else {}
    by_tool = [key for key, tool in tools.items() if tool and loosely(tool) in loose]
    return next(by_key, by_tool[0] if len(by_tool) == 1 else None)


def _spans_by_step(spans: list[Span], named: _Named) -> tuple[dict[str, list[Span]], list[Span]]:
    """A span belongs to the nearest one around it that names a step. The rest come second."""
    by_id = {span.id: span for span in spans}
    below: dict[Span, list[Span]] = {}
    wrappers: set[Span] = set()
    for span in spans:
        chain = [span]
        while (parent := by_id.get(chain[-1].parent or "")) and parent not in chain:
            chain.append(parent)
        if owners := [other for other in chain if other in named]:
            # A tool that a step calls is that step's doing, even if another step calls it too.
            owners = [o for o in owners if not dialects.tool_use(o)] or owners
            owner = [other for other in owners if named[other] == named[owners[0]]][-1]
            wrappers.update(chain[chain.index(owner) + 1 :])
            owned = below.setdefault(owner, [owner])
            if span is not owner:
                owned.append(span)
    by_step: dict[str, list[Span]] = {}
    for owner, own in below.items():
        # Bare model calls are turns of one conversation. Any other span starts the step anew.
        earlier = by_step.get(named[owner], []) if dialects.is_model_call(owner) else []
        by_step[named[owner]] = earlier + own
    placed = wrappers.union(*by_step.values())
    return by_step, [span for span in spans if span not in placed]


def _fill_in(run: RecordedRun, path: KeyPath, value: Json, workflow: Workflow) -> None:
    """Never over what the trace shows outright."""
    match path:
        case ("trigger",) if not run.trigger:
            run.trigger = value
        case ("trigger", _, *_):
            _put(run.trigger, path[1:], value)
        case ("inputs", str(name)) if to_text(workflow.inputs.get(name)) == value:
            pass
        case ("inputs", _, *_):
            _put(run.inputs, path[1:], value)
        case ("steps", str(key), "output", *below) if key in workflow.steps:
            step = run.steps.setdefault(key, RecordedStep(output={}, inferred=True))
            if step.inferred and below:
                _put(step.output, tuple(below), value)
            elif step.inferred:
                step.output = value


def _put(holder: Json, path: KeyPath, value: Json) -> None:
    if (gap := first_gap(holder, path)) is None:
        return
    for key in reversed(path[gap + 1 :]):
        value = [None] * key + [value] if isinstance(key, int) else {key: value}
    for key in path[:gap]:
        holder = holder[str(key) if isinstance(holder, dict) else key]
    if isinstance(holder, dict):
        holder[str(path[gap])] = value


def _listed(spans: list[Span]) -> str:
    counts = list(Counter(span.name for span in spans).items())
    shown = [f"`{name}` ({count} times)" if count > 1 else f"`{name}`" for name, count in counts]
    more = len(shown) - MOST_NAMES_LISTED
    listed = ", ".join(shown[:MOST_NAMES_LISTED])
    return f"{listed} and {plural(more, 'other')}" if more > 0 else listed
