"""Coverage of a change, and of a whole app."""

import posixpath
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from evalbot.coverage.differences import Difference, Parts
from evalbot.coverage.files import GRAMMARS
from evalbot.coverage.judging import Finding, Judge
from evalbot.coverage.outline import Outline, Passage, Statement
from evalbot.coverage.replays import Replays
from evalbot.coverage.sources import Source, StepKey, outline_of, sources_of_app, sources_of_step
from evalbot.engine.evaluator import Compared
from evalbot.engine.sample import Sample
from evalbot.plan.own_code.imports import graph_of
from evalbot.plan.selection import Selection
from evalbot.results.coverage import PROMPT, Mark
from evalbot.results.footprint import Footprint
from evalbot.spec.project import Project

_NOTHING = Outline("")
# What evals that were not replayed are known to use.
_Used = Mapping[StepKey, Footprint]


def marks_of_change(
    selection: Selection, compared: Iterable[Compared], base: Project, head: Project
) -> list[Mark]:
    """Whether an eval reached each statement and line of text that the change adds or deletes."""
    old_keys = {
        (change.workflow, change.step): (change.workflow, change.renamed_from or change.step)
        for change in selection.steps
    }
    after, before = _both_sides(compared, old_keys, base, head)
    # A step can reach files that none of its evals touches, and so that change no step.
    others = after.steps_run.union(selection.used).difference(old_keys)
    steps = [step for step in (*old_keys, *sorted(others)) if _has(head, step)]
    new_keys = {key: step for step in steps if _has(base, key := old_keys.get(step, step))}
    pairs: list[tuple[Source | None, Source | None]] = []
    for step in filter(old_keys.__contains__, steps):
        was = {s.place: s for s in _of_step(old_keys[step], base)}
        pairs += ((was.get(source.place), source) for source in _of_step(step, head))
    if any(head.workflows[name].steps[key].traits.app for name, key in steps):
        pairs += _changed_files(after, steps, before, new_keys, selection.used)

    marks: list[Mark] = []
    for old, new in pairs:
        if old and new and old.outline.text and old.outline.text == new.outline.text:
            continue
        difference = Difference(old.outline if old else _NOTHING, new.outline if new else _NOTHING)
        if new:
            unsent = _unsent_before(difference, old, before)
            marks += _marks(difference.added, new, after, unsent_before=unsent)
        if old:
            for mark in _marks(
                _without_dead_code(difference.deleted, head), old, before, new, difference
            ):
                mark.steps = [new_keys[step] for step in mark.steps]
                marks.append(mark)
    return marks


def tools_offered(samples: Iterable[Sample]) -> dict[str, bool]:
    """The tools that a model was offered, and whether it ever asked for each."""
    offered: set[str] = set()
    called: set[str] = set()
    for sample in samples:
        offered |= sample.footprint.offered
        called.update(name for event in sample.trace for name in event.tools)
    return {name: name in called for name in sorted(offered)}


def marks_of_app(samples: Iterable[tuple[str, Sample]], project: Project) -> list[Mark]:
    """Whether an eval reached each statement and line of text that the steps can."""
    replays = Replays(project, samples)
    return [
        mark
        for source in sources_in(replays)
        for mark in _marks(_all_of(source.outline), source, replays)
    ]


def prompts_sent(
    samples: Iterable[tuple[str, Sample]], project: Project
) -> Iterator[tuple[Source, Passage]]:
    """The app's prompts, with only the pieces that these samples sent to a model."""
    replays = Replays(project, samples)
    for source in sources_in(replays):
        judge = Judge(source, replays.of(*source.steps))
        for passage in source.outline.passages:
            findings = ((piece, judge.piece(piece, passage)) for piece in passage.pieces)
            sent = tuple(
                p for p, found in findings if found and found.what == PROMPT and found.tested
            )
            if sent and passage.use != "message":
                yield source, replace(passage, pieces=sent)


def sources_in(replays: Replays) -> Iterator[Source]:
    project = replays.project
    steps = [(name, key) for name, workflow in project.workflows.items() for key in workflow.steps]
    for step in steps:
        yield from _of_step(step, project)
    yield from _of_app(project.app_files(), steps, replays, {})


def _both_sides(
    compared: Iterable[Compared], old_keys: Mapping[StepKey, StepKey], base: Project, head: Project
) -> tuple[Replays, Replays]:
    """An eval that fails, and not through the change, tests nothing of it."""
    ours, theirs, lacking = [], [], set()
    for one in compared:
        name = one.result.workflow
        if one.result.outcome == "passed" or one.result.verdict in ("regression", "new_failure"):
            judged = [sample for sample in one.base if sample.outcome in ("passed", "failed")]
            ours += [(name, sample) for sample in one.head]
            theirs += [(name, sample) for sample in judged]
            if not judged:
                run = {(name, key) for sample in one.head for key in sample.steps_run}
                lacking |= {old_keys.get(step, step) for step in run}
    return Replays(head, ours), Replays(base, theirs, lacking)


def _has(project: Project, step: StepKey) -> bool:
    return step[0] in project.workflows and step[1] in project.workflows[step[0]].steps


def _of_step(step: StepKey, project: Project) -> Iterator[Source]:
    if _has(project, step):
        yield from sources_of_step(step[1], project.workflows[step[0]], project)


def _of_app(
    paths: Collection[str], steps: Iterable[StepKey], replays: Replays, used: _Used
) -> Iterator[Source]:
    footprints = {step: replays.of(step).footprint | used.get(step, Footprint()) for step in steps}
    return sources_of_app(paths, footprints, replays.project)


def _changed_files(
    after: Replays,
    steps: Iterable[StepKey],
    before: Replays,
    new_keys: Mapping[StepKey, StepKey],
    used: _Used,
) -> Iterator[tuple[Source | None, Source | None]]:
    """Each with what it was. A file that keeps its name or its content has only moved."""
    old, new = graph_of(before.project).app, graph_of(after.project).app
    paths = new.files_that_differ(old)
    gone = {source.file: source for source in _of_app(paths - new.files, new_keys, before, used)}
    by_name = {posixpath.basename(path): path for path in gone}
    by_content = {old.ids[path]: path for path in gone}
    for source in _of_app(paths, steps, after, used):
        path = source.file
        if path not in old.files:
            path = by_content.get(new.ids[path]) or by_name.get(posixpath.basename(path), path)
        gone.pop(path, None)
        was = None
        if path in old.files:
            owners = tuple(was_key for was_key, key in new_keys.items() if key in source.steps)
            outline = outline_of(path, before.project)
            was = replace(source, file=path, outline=outline, steps=owners)
        yield was, source
    yield from ((source, None) for source in gone.values())


def _unsent_before(difference: Difference, old: Source | None, before: Replays) -> set[Passage]:
    replays = before.of(*old.steps) if old else None
    if not replays or replays.is_partial or not replays.samples:
        return set()
    return {now for now, was in difference.former.items() if not replays.sent.has_some_of(was)}


def _all_of(outline: Outline) -> Parts:
    pieces = [(piece, passage) for passage in outline.passages for piece in passage.pieces]
    return Parts([part for s in outline.statements for part in s.with_arms() if part.lines], pieces)


def _without_dead_code(deleted: Parts, head: Project) -> Parts:
    """A function that nothing names any more is tested where it was called, if it was."""
    dead = {s.function for s in deleted.statements if s.is_signature and s.function}
    if dead:
        app = graph_of(head).app
        named = re.compile(rf"\b({'|'.join(map(re.escape, dead))})\b".encode())
        code = (path for path in app.files if posixpath.splitext(path)[1] in GRAMMARS)
        dead -= {name.decode() for path in code for name in named.findall(app.read(path))}

    def counts(statement: Statement | None) -> bool:
        return statement is None or statement.function not in dead

    pieces = [(piece, passage) for piece, passage in deleted.pieces if counts(passage.statement)]
    return Parts(list(filter(counts, deleted.statements)), pieces)


def _marks(
    parts: Parts,
    source: Source,
    replays: Replays,
    successor: Source | None = None,
    difference: Difference | None = None,
    unsent_before: Collection[Passage] = (),
) -> Iterator[Mark]:
    """With a `difference`, the parts were deleted, and are marked where they stood."""
    judge, shown = Judge(source, replays.of(*source.steps), unsent_before), successor or source
    moved: Callable[[int], int] = difference.where_it_stood if difference and successor else int
    in_file = shown.line_in_file or int
    # Steps that share a file share its marks, so that one of them is enough to test it.
    owner = f"{source.steps[0]}{source.place}" if source.line_in_file else ""

    def mark(found: Finding, lines: Sequence[int], at: str, text: str) -> Mark:
        why = f"{found.why} on the base" if difference and found.why else found.why
        return Mark(
            file=shown.file,
            lines=sorted({in_file(moved(line)) for line in lines}),
            what=f"deleted {found.what}" if difference and found.what else found.what,
            tested=found.tested,
            why=why,
            text=text.strip(),
            steps=list(source.steps),
            key=f"{owner}{'-' if difference else '+'}{at}",
            weight=found.weight,
        )

    outline = source.outline
    for index, statement in enumerate(parts.statements):
        if found := judge.statement(statement):
            # A reader finds any other line in the file.
            text = outline.lines[statement.lines[0] - 1] if source.line_in_file else ""
            yield mark(found, statement.lines, f"s{index}", text)
    for piece, passage in parts.pieces:
        if found := judge.piece(piece, passage):
            text = outline.text[piece.start : piece.end]
            marked = mark(found, [piece.line], str(piece.start), text)
            marked.passage = f"{owner}{passage.pieces[0].start}"
            yield marked
