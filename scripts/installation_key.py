"""Prints the action's cache key, which covers all that its virtual environment is made from."""

import hashlib
import os
import platform
import sys
from pathlib import Path

source = Path(__file__).parents[1]
# A virtual environment links to its Python, and its wheels are chosen for the C library.
python = os.path.realpath(sys.executable), sys.version, platform.machine(), platform.libc_ver()
digest = hashlib.sha256(repr(python).encode())
files = [source / name for name in ("action.yml", "constraints.txt", "pyproject.toml")]
for path in files + sorted(source.glob("evalbot/**/*")):
    if path.is_file() and path.suffix != ".pyc":
        digest.update(bytes(path.relative_to(source)) + hashlib.sha256(path.read_bytes()).digest())
print(f"evalbot-installation-{digest.hexdigest()[:32]}")
