"""The user's own Python and Node, for own code that runs locally. Finding them blocks."""

import json
import os
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

from evalbot.sandbox.local import find_node
from evalbot.sandbox.own_code.program import Surroundings

_QUESTION = "import json, site, sys; print(json.dumps([sys.executable, site.getuserbase()]))"
# These say where packages are. Nothing else of the user's environment gets through.
_KEPT = ("PYTHONPATH", "NODE_PATH")


def find_surroundings(environ: Mapping[str, str], root: Path | None) -> Surroundings:
    """Finds the user's Python and Node.

    Each is asked where it is, as a version manager's shim fails in an empty environment.
    """
    env = {name: environ[name] for name in _KEPT if name in environ}
    path = environ.get("PATH", os.defpath)
    real = {"node": find_node(environ)}
    if python := _find_python(environ, path):
        real["python3"], env["PYTHONUSERBASE"] = python
    folders = path.split(os.pathsep)
    for name, executable in real.items():
        shim = shutil.which(name, path=path)
        if shim and executable and not os.path.samefile(shim, executable):
            place = next((i for i, f in enumerate(folders) if shutil.which(name, path=f)), 0)
            folders.insert(place, os.path.dirname(executable))
    env["PATH"] = os.pathsep.join(folders)
    return Surroundings(contained=False, environ=env, installed=str(root) if root else None)


def _find_python(environ: Mapping[str, str], path: str) -> tuple[str, str] | None:
    if not (python := shutil.which("python3", path=path)):
        return None
    try:
        answer = subprocess.check_output(
            [python, "-Ic", _QUESTION],
            env=environ,
            stdin=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            timeout=30,
        )
        executable, user_base = json.loads(answer.splitlines()[-1])
    except (OSError, subprocess.SubprocessError, ValueError, IndexError):
        return None
    return executable, user_base
