"""Starts another Python on this copy of evalbot, out of reach of the calling program's modules.

The caller's `sys.path` begins with its own folder, where a `secrets.py` would pass for Python's.
"""

import glob
import os
import sys
from pathlib import Path

# evalbot is taken from its folder alone, since that may be the caller's too.
_BOOT = """\
import sys
sys.path[:0] = sys.argv[2:]
from importlib import machinery, util
spec = machinery.PathFinder.find_spec("evalbot", sys.argv[1:2])
sys.modules["evalbot"] = util.module_from_spec(spec)
spec.loader.exec_module(sys.modules["evalbot"])
"""


def python_command(program: str, *flags: str) -> list[str]:
    """The command that runs the program's text, with Python's library and the caller's packages."""
    folders = [os.path.abspath(folder) for folder in sys.path]
    installed = [folder for folder in folders if glob.glob("*.dist-info", root_dir=folder)]
    library = Path(os.__file__).parent
    standard = [f for f in folders if f not in installed and Path(f).is_relative_to(library)]
    home = str(Path(__file__).parents[1])
    return [sys.executable, "-P", *flags, "-c", _BOOT + program, home, *standard, *installed]
