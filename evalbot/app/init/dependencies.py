"""The `sandbox` settings that install an app's dependencies."""

import posixpath
import re
import shlex
import tomllib

from evalbot.plan.own_code.app import App
from evalbot.spec.targets import joined
from evalbot.values import JsonObject

# A distribution's own Python has pip only inside a virtual environment.
_VENV = "python3 -m venv .venv"
_NODE_INSTALLS = {
    "package-lock.json": "npm ci",
    "pnpm-lock.yaml": "npx --yes pnpm install --frozen-lockfile",
}

# A command, and the files that it reads.
_Setup = tuple[str, list[str]]


def sandbox_for(path: str, language: str, app: App) -> JsonObject:
    """From the nearest folder around the file that lists dependencies. Empty if none does."""
    folder = path
    while folder:
        folder = posixpath.dirname(folder)
        if setup := (_python if language == "python" else _node)(folder, app):
            command, files = setup
            there = f"cd {shlex.quote(folder)} && " if folder else ""
            first = [_VENV] if language == "python" else []
            return {"setup": [*first, there + command], "setup_files": files}
    return {}


def _python(folder: str, app: App) -> _Setup | None:
    """Only the dependencies: the image is built without the app's own files."""
    requirements, pyproject = joined(folder, "requirements.txt"), joined(folder, "pyproject.toml")
    if requirements in app.paths:
        return "pip install -r requirements.txt", _with_included(requirements, app)
    try:
        tables = tomllib.loads(app.read(pyproject).decode()) if pyproject in app.paths else {}
    except ValueError:
        return None
    if "dependencies" in tables.get("tool", {}).get("poetry", {}):
        install = "POETRY_VIRTUALENVS_CREATE=false poetry install --no-root --only main"
        files = app.existing([pyproject, joined(folder, "poetry.lock")])
        return f"pip install poetry && {install}", files
    if "project" in tables:
        return "pip install uv && uv pip install -r pyproject.toml", [pyproject]
    return None


def _with_included(requirements: str, app: App) -> list[str]:
    files = [requirements]
    for path in files:
        text = app.read(path).decode(errors="replace")
        named = re.findall(r"(?m)^(?:-[rc]|--requirement|--constraint)[ =]*(\S+)", text)
        included = app.existing(joined(posixpath.dirname(path), name) for name in named)
        files += [other for other in dict.fromkeys(included) if other not in files]
    return files


def _node(folder: str, app: App) -> _Setup | None:
    manifest = joined(folder, "package.json")
    if manifest not in app.paths:
        return None
    for name, command in _NODE_INSTALLS.items():
        if (lock := joined(folder, name)) in app.paths:
            return command, [manifest, lock]
    return "npm install", [manifest]
