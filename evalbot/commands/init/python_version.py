"""Which Python a project asks for."""

import re
import tomllib
from contextlib import suppress

from evalbot.encoding import searchable
from evalbot.plan.own_code.app import AppFiles
from evalbot.spec.targets import folders_around, joined
from evalbot.values import dig

# Files that say which Python the app is deployed on.
_DEPLOYED = {
    "langgraph.json": r'"python_version"\s*:\s*"(3\.\d+)"',
    "runtime.txt": r"python-(3\.\d+)",
    "Dockerfile": r"(?im)^FROM\s.*\bpython:?(?:\d-)?(3\.\d+)",
    "Pipfile": r"python_version\s*=\s*\W(3\.\d+)",
}


def version_file(path: str, app: AppFiles) -> str | None:
    """The nearest `.python-version`, unless it names one of pyenv's environments."""
    for file in app.existing(joined(f, ".python-version") for f in folders_around(path))[:1]:
        if re.search(r"(?m)^(cpython-?|pypy-?)?\d[\d.]*\w*\s*$", searchable(app.read(file))):
            return file
    return None


def requested_version(path: str, app: AppFiles) -> str | None:
    """A version or a range as uv takes it, from the nearest folder that names one."""
    for folder in folders_around(path):
        for name, pattern in _DEPLOYED.items():
            for file in app.existing([joined(folder, name)]):
                if found := re.search(pattern, searchable(app.read(file))):
                    return found[1]
        for file in app.existing([joined(folder, "pyproject.toml")]):
            with suppress(ValueError):
                tables = tomllib.loads(searchable(app.read(file)))
                poetry = dig(tables, "tool", "poetry", "dependencies", "python")
                if wanted := dig(tables, "project", "requires-python") or poetry:
                    return _as_range(str(wanted))
    return None


def _as_range(wanted: str) -> str:
    """Poetry has ranges of its own: `^3.10`, `~3.10` and `a || b`."""
    last = wanted.rpartition("|")[2].strip()
    if found := re.fullmatch(r"~?(3\.\d+)(\.[\d*]+)?", last):
        return found[1]
    return re.sub(r"(?<=\d)\s+(?=[<>!=])", ",", last.replace("^", ">="))
