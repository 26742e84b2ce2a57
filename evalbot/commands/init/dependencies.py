"""The `sandbox` settings that install an app's dependencies, from its lock where it has one."""

import posixpath
import re
import shlex
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

import yaml

from evalbot.commands.init.python_version import requested_version, version_file
from evalbot.encoding import searchable
from evalbot.plan.own_code.app import AppFiles
from evalbot.plan.own_code.imports import ImportGraph
from evalbot.repo.globs import matching
from evalbot.spec.targets import folders_around, joined
from evalbot.values import Json, JsonObject

# Installers get a virtual environment of their own, so that the app has only what its lock holds.
_TOOLS = "/opt/installers"
# `.venv` at the root is on the PATH, wherever the project is.
_IN_VENV = 'export VIRTUAL_ENV="$PWD/.venv"'
_UV_LOCAL = {"editable", "directory", "virtual"}
_NODE_INSTALLS = {
    "npm-shrinkwrap.json": "npm ci",
    "package-lock.json": "npm ci",
    "pnpm-lock.yaml": "npx --yes pnpm install --frozen-lockfile",
    "yarn.lock": "npx --yes yarn@1 install --frozen-lockfile",
    "bun.lock": "npx --yes bun install --frozen-lockfile",
    "bun.lockb": "npx --yes bun install --frozen-lockfile",
}
# From version 2 on, Yarn comes through Corepack, and by default writes no node_modules.
_NEWER_YARN = "YARN_NODE_LINKER=node-modules npx --yes corepack yarn install --immutable"


@dataclass
class Setup:
    commands: list[str]
    # What the commands read.
    files: list[str]
    # The folders of the repository's own packages, which the app imports from its copy.
    python_path: list[str] = field(default_factory=list)


@dataclass
class _Install:
    command: str
    files: list[str]
    installer: str = "uv"
    own_packages: list[str] = field(default_factory=list)


def setup_for(path: str, language: str, graph: ImportGraph) -> Setup | None:
    """How to install dependencies, from the nearest folder around the file that lists them."""
    return _python_setup(path, graph.app) if language == "python" else _node_setup(path, graph)


def project_folder(path: str, language: str, app: AppFiles) -> str:
    """The nearest folder around the file that lists dependencies, or else the root."""
    if language == "python":
        return next((f for f in folders_around(path) if _python(f, app)), "")
    return next((f for f in folders_around(path) if joined(f, "package.json") in app.paths), "")


def _python_setup(path: str, app: AppFiles) -> Setup | None:
    """Only the dependencies: the image is built without the app's own files."""
    found = ((f, listed) for f in folders_around(path) if (listed := _python(f, app)))
    folder, install = next(found, ("", _Install("", [])))
    # A member of a uv workspace has its lock at the top.
    for above, outer in found:
        if outer.installer == "uv" and folder in outer.own_packages:
            folder, install = above, outer
    pinned = version_file(path, app)
    if not (install.command or pinned):
        return None
    installers = " ".join(sorted({install.installer, "uv"}))
    # uv downloads the Python that is asked for, if the image has another.
    venv = f"UV_PYTHON_INSTALL_DIR=/opt/python {_TOOLS}/bin/uv venv"
    if pinned and (at := posixpath.dirname(pinned)):
        venv += f" --directory {shlex.quote(at)}"
    elif not pinned and (version := requested_version(path, app)):
        venv += f" --python {shlex.quote(version)}"
    commands = [
        f"python3 -m venv {_TOOLS} && {_TOOLS}/bin/pip install {installers}",
        f'{venv} --seed "$PWD/.venv"',
    ]
    if install.command:
        commands.append(f"{_IN_VENV} && {_in_folder(folder, install.command)}")
    sources = (
        joined(p, "src") if joined(p, "src") in app.folders else p for p in install.own_packages
    )
    python_path = [p for p in sources if p in app.folders]
    return Setup(commands, [*install.files, *filter(None, [pinned])], python_path)


def _python(folder: str, app: AppFiles) -> _Install | None:
    def here(*names: str) -> list[str]:
        return app.existing(joined(folder, name) for name in names)

    def installer(name: str, arguments: str, files: list[str], own: list[str]) -> _Install:
        own_packages = [joined(folder, package) for package in own]
        return _Install(f"{_TOOLS}/bin/{name} {arguments}", files, name, own_packages)

    pyproject, tables = here("pyproject.toml"), _toml(joined(folder, "pyproject.toml"), app)
    if pyproject and (lock := here("uv.lock")):
        own = [s[k] for s in _sources(lock[0], app) for k in s.keys() & _UV_LOCAL]
        sync = "sync --frozen --active --all-packages --no-dev --no-install-local"
        return installer("uv", sync, pyproject + lock, own)
    lock, has_requirements = here("poetry.lock"), here("requirements.txt")
    names_poetry = "dependencies" in tables.get("tool", {}).get("poetry", {})
    if pyproject and (lock or (names_poetry and not has_requirements)):
        sources = _sources(joined(folder, "poetry.lock"), app)
        own = [source["url"] for source in sources if source.get("type") == "directory"]
        install = "install --no-root --no-directory --only main"
        return installer("poetry", install, pyproject + lock, own)
    if pyproject and (lock := here("pdm.lock")):
        return installer("pdm", "sync --prod --no-self", pyproject + lock, [])
    if here("Pipfile.lock"):
        return installer("pipenv", "sync", here("Pipfile", "Pipfile.lock"), [])
    if has_requirements:
        files = _with_included(has_requirements[0], app)
        return installer("uv", "pip install -r requirements.txt", files, [])
    if lock := here("pylock.toml"):
        return installer("uv", "pip install -r pylock.toml", lock, [])
    if "project" in tables:
        return installer("uv", "pip install -r pyproject.toml", pyproject, [])
    return None


def _toml(path: str, app: AppFiles) -> JsonObject:
    try:
        return tomllib.loads(searchable(app.read(path))) if path in app.paths else {}
    except ValueError:
        return {}


def _sources(lock: str, app: AppFiles) -> Iterator[JsonObject]:
    """Where each package in a lock of uv or Poetry comes from."""
    return (package.get("source", {}) for package in _toml(lock, app).get("package", ()))


def _in_folder(folder: str, command: str) -> str:
    return f"cd {shlex.quote(folder)} && {command}" if folder else command


def _with_included(requirements: str, app: AppFiles) -> list[str]:
    files = [requirements]
    for path in files:
        text = searchable(app.read(path))
        named = re.findall(r"(?m)^(?:-[rc]|--requirement|--constraint)[ =]*(\S+)", text)
        included = app.existing(joined(posixpath.dirname(path), name) for name in named)
        files += [other for other in dict.fromkeys(included) if other not in files]
    return files


def _node_setup(path: str, graph: ImportGraph) -> Setup | None:
    app = graph.app
    manifests = app.existing(joined(folder, "package.json") for folder in folders_around(path))
    if not manifests:
        return None
    # A member of a workspace has its lock at the top.
    top = next((m for m in manifests if manifests[0] in _members(m, graph)), manifests[0])
    folder, command = posixpath.dirname(top), "npm install"
    locks = app.existing(joined(folder, name) for name in _NODE_INSTALLS)[:1]
    for lock in locks:
        is_newer_yarn = lock.endswith("yarn.lock") and b"__metadata:" in app.read(lock)
        command = _NEWER_YARN if is_newer_yarn else _NODE_INSTALLS[posixpath.basename(lock)]
    more = app.existing([joined(folder, "pnpm-workspace.yaml")])
    return Setup([_in_folder(folder, command)], [top, *locks, *more, *_members(top, graph)])


def _members(manifest: str, graph: ImportGraph) -> list[str]:
    """The `package.json` of each package in the workspace that this one heads."""
    app, folder = graph.app, posixpath.dirname(manifest)
    listed: Json = graph.javascript.manifest(manifest).get("workspaces")
    for file in app.existing([joined(folder, "pnpm-workspace.yaml")]):
        with suppress(yaml.YAMLError):
            listed = yaml.safe_load(app.read(file))
    patterns = listed.get("packages") if isinstance(listed, dict) else listed
    found: set[str] = set()
    for pattern in patterns if isinstance(patterns, list) else ():
        found.update(matching(joined(folder, str(pattern), "package.json"), app.paths))
    return sorted(found - {manifest})
