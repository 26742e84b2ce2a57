"""Writes answers to evals/decisions.yaml: sorted, one a line, so that branches merge."""

from collections.abc import Mapping

from evalbot.decisions.files import edited
from evalbot.documents.editing import remove, set_value
from evalbot.documents.writing import bare, flow
from evalbot.repo.edits import Edits
from evalbot.spec.decisions import ANSWERS_FILES, Answer
from evalbot.spec.project import Project

_NEW_FILE = """\
# What people decided, through `evalbot decide`. Delete a line to take its answer back.
version: 1
answers:
"""


def with_answers(project: Project, changes: Mapping[str, Answer | None]) -> Edits:
    """The edit that stores these answers. None takes an answer back."""
    changes = {s: answer for s, answer in changes.items() if answer != project.answers.get(s)}
    if not changes:
        return {}
    path = next(filter(project.version.exists, ANSWERS_FILES), None)
    if path is None:
        lines = (f"  {bare(s)}: {flow(a.written())}\n" for s, a in sorted(changes.items()) if a)
        return {ANSWERS_FILES[0]: "".join([_NEW_FILE, *lines]).encode()}

    def change(data: bytes) -> bytes:
        # New ones first, so that the mapping is not empty in between.
        for subject, answer in sorted(changes.items(), key=lambda item: (item[1] is None, item[0])):
            place = "answers", subject
            if answer is None:
                data = remove(data, place)
            else:
                following = min(
                    (other for other in project.answers if other > subject), default=None
                )
                data = set_value(data, place, answer.written(), before=following)
        return data

    return edited(project.version, path, change)
