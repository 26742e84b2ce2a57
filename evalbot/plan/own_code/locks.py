"""The files that list an app's dependencies, and whether `sandbox.setup` installs from them."""

import posixpath
import re
import tomllib
from collections.abc import Iterable

from evalbot.encoding import searchable
from evalbot.json_text import parse_json
from evalbot.plan.own_code.app import AppFiles
from evalbot.plan.own_code.imports import graph_of
from evalbot.spec.project import Project
from evalbot.spec.targets import folders_around, joined
from evalbot.values import Json, children, dig

_NPM = r"\bnpm\b.*\b(ci|i|install)\b"
# For each, the commands that read it without naming it.
_READERS: dict[str, dict[str, str | None]] = {
    "python": {
        "uv.lock": r"\buv\b.*\b(sync|export|run)\b",
        "poetry.lock": r"\bpoetry\b.*\b(install|sync|export)\b",
        "pdm.lock": r"\bpdm\b.*\b(install|sync|export)\b",
        "Pipfile.lock": r"\bpipenv\b.*\b(install|sync|requirements)\b",
        "pylock.toml": None,
        "pyproject.toml": r"\b(uv|poetry|pdm)\b.*\b(sync|export|run|lock)\b"
        r"|\b(poetry|pdm)\b.* install\b|\bpip3?\b.* install\b.* [\"']?\.(?![\w.])",
        "Pipfile": r"\bpipenv\b.*\b(install|lock)\b",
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
        "package.json": rf"{_NPM}|\b(pnpm|yarn|bun)\b",
    },
}
_ALL = _READERS["python"] | _READERS["javascript"]
_SCRIPTS = (".sh", ".bash", ".py", "Makefile", "justfile")
# These hold much else, so only the sections that decide what the app runs with count.
_MANIFESTS = {
    "pyproject.toml": (
        *("project.dependencies", "project.optional-dependencies", "tool.poetry.dependencies"),
        *("tool.uv.sources", "tool.uv.override-dependencies", "tool.uv.constraint-dependencies"),
    ),
    "Pipfile": ("packages",),
    "package.json": (
        *("dependencies", "optionalDependencies", "peerDependencies"),
        *("overrides", "resolutions", "pnpm.overrides"),
    ),
}
_EXTRA_FOR_DEVELOPERS = re.compile(r"dev(elop(ment)?)?|test(s|ing)?|docs?|lint|typing")


def is_about_packages(path: str) -> bool:
    """Whether it says what to install, or where modules are found."""
    name = posixpath.basename(path)
    return name in _ALL or bool(re.fullmatch(r"[jt]sconfig.*\.json|requirements.*\.txt", name))


def locks_around(paths: Iterable[str], kind: str, app: AppFiles) -> frozenset[str]:
    """The lock files in the folders above the files that a step starts.

    A command has those of both languages.
    """
    folders = {folder for path in paths for folder in folders_around(path)}
    names = _READERS.get(kind, _ALL)
    return frozenset(app.existing(joined(folder, name) for folder in folders for name in names))


def bumped(locks: frozenset[str], old: AppFiles, new: AppFiles) -> set[str]:
    """Those that were added or changed. A lock stands for the manifests that it changed with."""
    changed = new.files_that_differ(old) & locks
    manifests = {path for path in changed if posixpath.basename(path) in _MANIFESTS}
    found = changed - manifests
    locked = set(map(_group, found))
    for path in manifests:
        _, language = _group(path)
        is_locked = any((folder, language) in locked for folder in folders_around(path))
        if not is_locked and _dependencies(path, old) != _dependencies(path, new):
            found.add(path)
    return found


def _dependencies(path: str, app: AppFiles) -> Json:
    """In no order. Of a file that does not parse, its text."""
    text = searchable(app.read(path))
    try:
        content = parse_json(text or "{}") if path.endswith(".json") else tomllib.loads(text)
    except (ValueError, RecursionError):
        return text
    found = set()
    for section in _MANIFESTS[posixpath.basename(path)]:
        for name, entry in children(dig(content, *section.split("."))):
            if isinstance(name, int):
                found.add((section, "", str(entry)))
            elif not (section.startswith("project") and _EXTRA_FOR_DEVELOPERS.fullmatch(name)):
                found.add((section, name, str(entry)))
    return sorted(found)


def _group(path: str) -> tuple[str, str]:
    """Locks that change together are one bump, as when one is exported from the other."""
    folder, name = posixpath.split(path)
    return folder, name if name == ".python-version" else str(name in _READERS["python"])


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

    installed = {_group(path) for path in changed if is_read(path)}
    return sorted(path for path in changed if _group(path) not in installed)
