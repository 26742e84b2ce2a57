"""Gives each case of an eval the workspace that it names, or names the line that is at fault."""

import posixpath
from collections.abc import Iterator, Mapping
from contextlib import suppress

from msgspec.structs import replace

from evalbot.errors import InvalidFiles, Problem
from evalbot.repo.version import BadFile, Version
from evalbot.spec.datasets.rows import Row
from evalbot.spec.evals import Case
from evalbot.spec.workspace import BadWorkspace, Workspace, WorkspaceReader


def with_workspaces(
    evals: list[Case],
    version: Version,
    rows: Mapping[str | None, Row],
    texts: Mapping[str, str | bytes],
) -> list[Case]:
    """The evals, each with its workspace.

    `rows` has the cases that set a key themselves, and `texts` the files they are written in.
    """
    reader = WorkspaceReader(version, evals[0].file)
    read: dict[str, Workspace] = {}
    problems: list[Problem] = []
    keys = [repr((e.spec.start, e.spec.task_path, e.spec.check)) for e in evals]
    for case, key in zip(evals, keys, strict=True):
        spec, row = case.spec, rows.get(case.case_id)
        try:
            if spec.has_workspace and key not in read:
                read[key] = reader.read(spec.start, spec.task_path, spec.check)
        except BadWorkspace as error:
            where = row if row and error.place[0] in row.data else case.document
            problems.append(where.problem(error.place, str(error)))
    if problems:
        raise InvalidFiles(problems)
    hidden = frozenset(path for found in read.values() for path in found.check_files.paths.values())
    if any(case.spec.check for case in evals):
        hidden |= {path for name, text in texts.items() for path in copies(name, text, version)}
    read = {key: replace(found, hidden=hidden) for key, found in read.items()}
    return [replace(e, workspace=read.get(key)) for e, key in zip(evals, keys, strict=True)]


def copies(name: str, content: str | bytes, version: Version) -> Iterator[str]:
    """A one-off eval and `--dataset` are named from anywhere, and may be in the repository."""
    if name in version.modes():
        yield version.resolve(name)
        return
    read = version.text if isinstance(content, str) else version.read_text_file
    for path in version.modes():
        with suppress(BadFile):
            if posixpath.basename(path) == posixpath.basename(name) and read(path) == content:
                yield version.resolve(path)
    with suppress(BadFile):
        yield version.resolve(name)
