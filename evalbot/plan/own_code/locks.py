"""The files that pin an app's dependencies, and whether `sandbox.setup` installs from them."""

import posixpath
import re
from collections.abc import Iterable

from evalbot.plan.own_code.app import AppFiles
from evalbot.plan.own_code.imports import graph_of
from evalbot.spec.project import Project
from evalbot.spec.targets import folders_around, joined

_NPM = r"\bnpm\b.*\b(ci|i|install)\b"
# For each, the commands that read it without naming it.
_READERS: dict[str, dict[str, str | None]] = {
    "python": {
        "uv.lock": r"\buv\b.*\b(sync|export|run)\b",
        "poetry.lock": r"\bpoetry\b.*\b(install|sync|export)\b",
        "pdm.lock": r"\bpdm\b.*\b(install|sync|export)\b",
        "Pipfile.lock": r"\bpipenv\b.*\b(install|sync|requirements)\b",
        "pylock.toml": None,
        "requirements.txt": None,
        ".python-version": r"\buv (venv|sync|python|run)\b|\bpyenv\b",
    },
    "javascript": {
        "package-lock.json": _NPM,
        "npm-shrinkwrap.json": _NPM,
        "pnpm-lock.yaml": r"\bpnpm\b",
        "yarn.lock": r"\byarn\b",
        "bun.lock": r"\bbun\b",
        "bun.lockb": r"\bbun\b",
    },
}
_ALL = _READERS["python"] | _READERS["javascript"]
_SCRIPTS = (".sh", ".bash", ".py", "Makefile", "justfile")


def locks_around(paths: Iterable[str], kind: str, app: AppFiles) -> frozenset[str]:
    """Those in the folders above the files that a step starts. A command has both languages'."""
    folders = {folder for path in paths for folder in folders_around(path)}
    names = _READERS.get(kind, _ALL)
    return frozenset(app.existing(joined(folder, name) for folder in folders for name in names))


def unread(changed: set[str], project: Project) -> list[str]:
    """The changed locks from which the setup installs nothing."""
    sandbox, app = project.settings.sandbox, graph_of(project).app
    given = project.version.glob(sandbox.setup_files)
    # A script runs commands too, and a file of requirements can name another.
    scripts = (path for path in given if path.endswith((*_SCRIPTS, ".txt")))
    texts = [*sandbox.setup, *(app.read(path).decode(errors="replace") for path in scripts)]
    commands = "\n".join(texts).replace("\\\n", " ")

    def is_read(path: str) -> bool:
        name = posixpath.basename(path)
        has_reader = (reader := _ALL[name]) is not None and bool(re.search(reader, commands))
        return path in given and (name in commands or has_reader)

    def group(path: str) -> tuple[str, str]:
        """Locks that change together are one bump, as when one is exported from the other."""
        folder, name = posixpath.split(path)
        return folder, name if name == ".python-version" else str(name in _READERS["python"])

    installed = {group(path) for path in changed if is_read(path)}
    return sorted(path for path in changed if group(path) not in installed)
