"""The second kind of fix: one small repair of a step's inline code."""

import difflib
import re
from collections.abc import Iterator
from dataclasses import dataclass

from evalbot.documents.editing import set_value
from evalbot.errors import UsageError
from evalbot.fixes.candidates import BadPatch
from evalbot.fixes.target import FixTarget, Found
from evalbot.mutation.mutants import Mutant, repairs_of
from evalbot.repo.edits import Edits
from evalbot.repo.patches import in_the_style_of
from evalbot.spec.step import Code
from evalbot.wording import gist

_TRUTHS = ("true", "false")
# What a mutant puts in the place of a text.
_BLANKS = ('""', '"x"')
_TOKEN = re.compile(r"\w+|[-+*/%<>=!&|?]+|\S")


@dataclass(frozen=True)
class _Repair:
    key: str
    code: Code
    mutant: Mutant
    # In lines, from the nearest that the change touched.
    distance: int
    # The step's code on the base.
    old: str

    @property
    def undoes_a_part(self) -> bool:
        """Whether it brings the code closer to the base's."""
        return _distance(self.old, self.mutant.code) < _distance(self.old, self.code.source)


async def repair_code(target: FixTarget, *, or_else_revert: bool) -> Found | None:
    """Looks for one small repair of the target's code.

    To be better than a revert, a repair has to undo a part of the change and keep the rest. Any
    other only offsets the slip with a second one, as `!= "urgent"` does for `== "urgent"`.
    """
    repairs = sorted(_repairs(target), key=lambda repair: repair.distance)
    if or_else_revert:
        # A change that is itself one slip has no intent to keep.
        if any(repair.mutant.code == repair.old for repair in repairs):
            return None
        repairs = [repair for repair in repairs if repair.distance == 0 and repair.undoes_a_part]
    for repair in repairs[: target.most_candidates]:
        if target.is_exhausted:
            break
        try:
            candidate = target.patch(_edits(repair, target))
        except (BadPatch, UsageError):
            continue
        if proof := await target.proven(candidate):
            mutant, is_revert = repair.mutant, target.is_revert(candidate)
            before, after = (gist(t, 60) for t in (mutant.before, mutant.after))
            summary = f"changes `{before}` to `{after}` in `{target.workflow.name}:{repair.key}`"
            return Found(proof, "mutation", summary, is_revert)
    return None


def _repairs(target: FixTarget) -> Iterator[_Repair]:
    before = target.prover.bench.base.project.workflows.get(target.workflow.name)
    for key in target.steps:
        step, old_step = target.workflow.steps[key], before.steps.get(key) if before else None
        if (code := step.inline_code) is None:
            continue
        old = old_step.inline_code.source if old_step and old_step.inline_code else ""
        changed = _changed_lines(old, code.source)
        for mutant in repairs_of(code.language, code.source):
            if mutant.code == old or not _forces(mutant):
                distance = min((abs(mutant.line - line) for line in changed), default=10**6)
                yield _Repair(key, code, mutant, distance, old)


def _forces(mutant: Mutant) -> bool:
    """That can satisfy a few evals, and is never what anyone meant: `"" in text` always holds."""
    is_constant = mutant.after.lower() in _TRUTHS and mutant.before.lower() not in _TRUTHS
    return is_constant or mutant.after in _BLANKS


def _distance(old: str, new: str) -> int:
    """How many tokens are in only one of the two."""
    before, after = _TOKEN.findall(old), _TOKEN.findall(new)
    blocks = difflib.SequenceMatcher(None, before, after, autojunk=False).get_matching_blocks()
    return len(before) + len(after) - 2 * sum(block.size for block in blocks)


def _changed_lines(old: str, new: str) -> list[int]:
    """From 1. A deletion counts for the line that follows it."""
    changes = difflib.SequenceMatcher(None, old.split("\n"), new.split("\n")).get_opcodes()
    return [
        line + 1
        for tag, _, _, start, end in changes
        if tag != "equal"
        for line in range(start, max(end, start + 1))
    ]


def _edits(repair: _Repair, target: FixTarget) -> Edits:
    version, code = target.start.candidate.project.version, repair.mutant.code
    path = version.resolve(repair.code.file or target.workflow.file)
    data = version.read(path)
    if repair.code.file is None:
        return {path: set_value(data, target.workflow.place_of(repair.key, "code"), code)}
    return {path: in_the_style_of(data, code)}
