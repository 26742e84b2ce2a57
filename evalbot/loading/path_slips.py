"""Finds the path of a file where its text belongs, as with `system` for `system_file`."""

import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress

from evalbot.errors import Problem
from evalbot.repo.version import BadFile, Version
from evalbot.spec.workflow import Workflow

_PATH = re.compile(r"(?:file://|@)?([^\n{}]{1,200}\.\w+|[\w.-]{1,200}/[\w./-]+)")
_PROMPT_FILE = re.compile(r"[\w./-]+\.(md|txt|j2|jinja2?|prompt)")


def in_workflow(workflow: Workflow, version: Version) -> Iterator[Problem]:
    for key, step in workflow.steps.items():
        for part, text in step.texts().items():
            if not text.file and (path := file_meant(text.source, workflow.file, version)):
                message = f"this path is taken as the text itself; write {part}_file: {path}"
                if step.traits.prompt:
                    message += ", or put it in a `{% raw %}` block"
                yield workflow.document.problem(workflow.place_of(key, part), message)


def file_meant(text: str, written_in: str, version: Version) -> str | None:
    """Return the file, if a text is nothing but the path of one."""
    if not (found := _PATH.fullmatch(text.strip())):
        return None
    for folder in ("", posixpath.dirname(written_in)):
        path = posixpath.normpath(posixpath.join(folder, found[1]))
        with suppress(BadFile):
            if version.exists(path):
                return path
    return found[1] if _PROMPT_FILE.fullmatch(found[1]) else None
