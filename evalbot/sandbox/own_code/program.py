"""The worker for own code: its files, and how and in what environment it starts the app."""

import json
import os
import posixpath
import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache

from evalbot.errors import StepFailed
from evalbot.matching.requests import LOOPBACK
from evalbot.sandbox import programs
from evalbot.sandbox.own_code import authority
from evalbot.sandbox.own_code.files import PackedApp, PackedFile, file_entry, with_folders
from evalbot.sandbox.programs import Program, Runtime, javascript, line_of, python
from evalbot.sandbox.protocol import App
from evalbot.spec import providers
from evalbot.spec.targets import folders_around, joined, parse_target, python_roots, target_paths
from evalbot.values import JsonObject

_PLAIN = {
    **programs.ENVIRONMENT,
    "PYTHONDONTWRITEBYTECODE": "1",
    "PYTHONUNBUFFERED": "1",
    "PYTHONUTF8": "1",
}
_DEFAULTS = {**_PLAIN, "OPENAI_AGENTS_DISABLE_TRACING": "1"}
# Each names a file of the authorities that some clients trust.
_TRUST = (
    *("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "AWS_CA_BUNDLE"),
    *("HTTPLIB2_CA_CERTS", "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS"),
)
_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy")
# In a container, these catch the clients that ignore a proxy. The last is Ollama's.
_PORTS = (80, 443, 11434)
_PASSWORD = secrets.token_hex(16)
_SUPERVISOR = ("link", "app_changes", "app_gateway", "app_scratch", "app_process", "app_supervisor")
# The client is no part of the app, so it runs without the app's hooks.
_CLIENT = """\
command -v python3 >/dev/null && exec python3 -IS "$0.py" "$@"
options=$NODE_OPTIONS && NODE_OPTIONS= exec node "$0.cjs" "$@" "$options"
"""
_INSIDE = (
    *("background", "checkout", "footprint", "frameworks", "imports", "lines", "loopback"),
    *("packages", "patches", "runnables", "startup", "target", "tools", "values", "zygote"),
)


@dataclass(frozen=True)
class Surroundings:
    """What an image, or the user's machine, has to offer an app."""

    contained: bool
    environ: Mapping[str, str] = field(default_factory=dict)
    # A folder laid out like the repository, with what has been installed beside its files.
    installed: str | None = None
    # The names there that the app's copy links to; None for all.
    linked: tuple[str, ...] | None = ("node_modules", ".venv")


def password_of(contained: bool) -> str:
    """Outside a container, other users' processes can reach the gateway too."""
    return "" if contained else _PASSWORD


def app_program(
    app: App,
    files: PackedApp,
    around: Surroundings,
    runtime: Runtime,
    executable: str,
    scratch: list[str],
) -> Program:
    """The program of a worker for own code.

    `runtime` and `executable` are the supervisor's; the app's own are found on its PATH.
    """
    folders = {joined("app", app.cwd): PackedFile("folder")}
    launch = launch_of(app, files, around, scratch[0])
    return _supervisor(launch, folders, files, around, runtime, executable, scratch)


def workspace_program(
    files: PackedApp, around: Surroundings, runtime: Runtime, executable: str, scratch: list[str]
) -> Program:
    """The same worker, but its files are never put back, and each job says what it starts."""
    more = {"app": PackedFile("folder")}
    if around.installed:
        # Node looks for packages in the folders above the workspace too.
        more["node_modules"] = PackedFile("link", f"{around.installed}/node_modules")
    keeping = {"workspace": f"{scratch[0]}/workspace", "addresses": {}, "env": {}}
    return _supervisor(keeping, more, files, around, runtime, executable, scratch)


def launch_of(app: App, files: PackedApp, around: Surroundings, root: str) -> JsonObject:
    """How a worker whose scratch folder is `root` starts the app."""
    return {
        "kind": app.language,
        "cwd": joined(root, "app", app.cwd),
        "addresses": _addresses(app, password_of(around.contained)),
        "own_ports": app.ports,
        "env": _environment(app, around, root),
        # How many bytes of the end of standard error are kept.
        "tail": 1000,
        **_start_of(app, files, root),
    }


def shell_environment(around: Surroundings, root: str) -> dict[str, str]:
    """The environment of a workspace's commands, which have no gateway."""
    return {**around.environ, **_PLAIN, "HOME": f"{root}/home", "TMPDIR": f"{root}/tmp"}


def _supervisor(
    launch: JsonObject,
    more: dict[str, PackedFile],
    files: PackedApp,
    around: Surroundings,
    runtime: Runtime,
    executable: str,
    scratch: list[str],
) -> Program:
    root = scratch[0]
    own = {f"app/{path}": entry for path, entry in files.entries.items()}
    own_ports = launch.get("own_ports", ())
    entries = with_folders(_support_files() | more | own)
    setup = programs.common_setup(scratch, around.contained) | {
        "app": f"{root}/app",
        "entries": len(entries),
        "installed": around.installed,
        "linked": around.linked,
        "ports": [port for port in _PORTS if around.contained and port not in own_ports],
        **launch,
    }
    if runtime == "node":
        command = [
            executable,
            "-e",
            javascript("lines", "app_scratch", "app_gateway", "app_supervisor"),
        ]
    else:
        command = [executable, "-IBSu", "-Xutf8", "-c", python("boot")]
        setup["modules"] = {name: python(name) for name in _SUPERVISOR}
    lines = (line_of([f"{root}/{path}", *entry]) for path, entry in entries.items())
    return Program(command, b"".join([line_of(setup), *lines]), ends_itself=True)


def target_file(app: App, files: PackedApp) -> str | None:
    """The file that a `call` names by its path."""
    if app.language == "command" or not (target := parse_target(app.entry, app.language)).is_path:
        return None
    for path in target_paths(target, app.cwd):
        # The file may lie below a link to a folder.
        if any(name in files.entries for name in (path, *folders_around(path))):
            return path
    raise StepFailed(f"`{target.module}` is not among the repository's files")


def _start_of(app: App, files: PackedApp, root: str) -> dict[str, object]:
    if app.port:
        client = f"{root}/evalbot/_evalbot_client"
        return {"command": ["/bin/sh", "-c", _CLIENT, client, app.entry, str(app.port)]}
    if app.language == "command":
        return {"command": ["/bin/sh", "-c", app.entry]}
    target, path = parse_target(app.entry, app.language), target_file(app, files)
    file = path and f"{root}/app/{path}"
    if app.language == "javascript":
        return {"command": ["node", f"{root}/evalbot/runner.cjs", file, target.name]}
    roots = [joined(root, "app", folder) for folder in python_roots(app.cwd)]
    return {
        "command": ["python3", f"{root}/evalbot/_evalbot_zygote.py"],
        "plan": {"module": target.module, "name": target.name, "file": file, "roots": roots},
    }


def _addresses(app: App, password: str) -> dict[str, str]:
    """The variables that name the gateway, whose port the worker fills in."""
    prefix, user = (f"/{password}", f"evalbot:{password}@") if password else ("", "")
    paths = providers.addresses(app.providers) | {"EVALBOT_GATEWAY": ""}
    bases = {name: f"http://127.0.0.1:PORT{prefix}{path}" for name, path in paths.items()}
    return bases | dict.fromkeys(_PROXIES, f"http://{user}127.0.0.1:PORT")


def _environment(app: App, around: Surroundings, root: str) -> dict[str, str]:
    env = {**around.environ, **_DEFAULTS, "HOME": f"{root}/home", "TMPDIR": f"{root}/tmp"}
    env |= providers.stand_ins(app.providers)
    for name in (*_addresses(app, ""), "ALL_PROXY", "all_proxy"):
        env.pop(name, None)
    env |= dict.fromkeys(_TRUST, f"{root}/evalbot/authority.pem")
    env |= dict.fromkeys(("NO_PROXY", "no_proxy"), ",".join([*LOOPBACK, *app.hosts]))
    if app.port:
        env |= {"PORT": str(app.port), "EVALBOT_SERVER": "1"}
    env |= dict(app.env)
    env["EVALBOT_APP"] = f"{root}/app"
    env["EVALBOT_FOOTPRINT"] = f"{root}/footprint"
    if app.patches:
        env["EVALBOT_PATCHES"] = json.dumps(app.patches)
    if around.installed and around.linked:
        env["EVALBOT_CHECKOUT"] = around.installed
    if not around.contained:
        env |= {"EVALBOT_LOCAL": "1", "NODE_USE_ENV_PROXY": "1"}
    env["EVALBOT_PORTS"] = json.dumps(app.ports)

    def prepend(name: str, *values: str, separator: str = os.pathsep) -> None:
        env[name] = separator.join(filter(None, [*values, env.get(name)]))

    tools = ["node_modules/.bin", *([".venv/bin"] if around.contained else [])]
    folders = dict.fromkeys([app.cwd, ""])
    prepend("PATH", *(posixpath.join(root, "app", f, name) for f in folders for name in tools))
    # The copy has to win over an installed, or editable, package of the same name.
    roots = python_roots(app.cwd) if app.language == "command" else []
    prepend("PYTHONPATH", f"{root}/evalbot", *(joined(root, "app", folder) for folder in roots))
    prepend("NODE_OPTIONS", f'--require "{root}/evalbot/preload.cjs"', separator=" ")
    return env


@cache
def _support_files() -> dict[str, PackedFile]:
    modules = ["link", "determinism", "json_values", *(f"inside/{name}" for name in _INSIDE)]
    texts = {f"_evalbot/{name}.py": python(name) for name in modules} | {
        "_evalbot/__init__.py": "",
        "_evalbot/inside/__init__.py": "",
        "_evalbot_zygote.py": "from _evalbot.inside.zygote import Zygote\nZygote().serve()\n",
        "sitecustomize.py": "from _evalbot.inside.startup import prepare\nprepare()\n",
        "authority.pem": authority.certificate(),
        "preload.cjs": javascript("determinism", "app_preload", "app_footprint"),
        "_evalbot_client.py": python("app_client"),
        "_evalbot_client.cjs": javascript("app_client"),
        "runner.cjs": f'"use strict";\n{javascript("json", "app_runner")}',
    }
    entries = {f"evalbot/{name}": file_entry(text.encode()) for name, text in texts.items()}
    return entries | {"home": PackedFile("folder"), "tmp": PackedFile("folder")}
