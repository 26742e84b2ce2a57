"""Whether the kernel can confine local code, and what such code may read."""

import os
import site
import subprocess
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path

from evalbot.sandbox.programs import confining_command

# What runtimes and their libraries load, or look up as they start, such as the home folder.
_SYSTEM = (
    "/lib",
    "/lib64",
    "/usr/lib",
    "/usr/lib64",
    "/usr/local/lib",
    "/usr/share",
    "/nix/store",
    "/home/linuxbrew/.linuxbrew/Cellar",
    "/etc/ld.so.cache",
    "/etc/localtime",
    "/etc/mime.types",
    "/etc/nsswitch.conf",
    "/etc/passwd",
    "/etc/ssl/certs",
    "/etc/ssl/openssl.cnf",
    "/etc/pki/tls/openssl.cnf",
    "/etc/crypto-policies",
    "/dev/random",
    "/dev/urandom",
    "/dev/zero",
    "/proc/cpuinfo",
    "/proc/meminfo",
    "/proc/stat",
    "/sys/devices/system/cpu",
)


def kernel_confines() -> bool:
    """Tries it, as a kernel may be built without Landlock or have it turned off. Blocks."""
    try:
        trial = subprocess.run(confining_command([], []), capture_output=True, env={}, timeout=60)
    except (OSError, subprocess.SubprocessError):
        return False
    return trial.returncode == 0


def readable_paths(executable: str, root: Path | None) -> list[str]:
    """The runtime and its libraries, but not the checkout or the home folder, wherever they lie."""
    real = Path(executable).resolve()
    paths: list[str | Path] = [*_SYSTEM, real, real.parent.parent / "lib"]
    if executable == sys.executable:
        # Not all of `sys.path`, where an editable install puts the user's sources.
        paths += [sysconfig.get_path("stdlib"), *site.getsitepackages()]
    else:
        # Where an n8n node looks for modules, such as Luxon.
        paths += [folder / "node_modules" for folder in (Path.cwd(), *Path.cwd().parents)]
    private = [Path(os.path.expanduser("~")).resolve()]
    if root:
        private.append(root.resolve())
    found = (part for path in paths for part in _without(Path(os.path.realpath(path)), private))
    # The confined process is the one to resolve `self`.
    return [*dict.fromkeys(map(str, found)), "/proc/self"]


def _without(path: Path, private: list[Path]) -> Iterator[Path]:
    """Landlock has no exceptions, so a folder above a private one gives way to its other parts."""
    if not any(folder.is_relative_to(path) for folder in private):
        yield path
    elif path not in private:
        for child in path.glob("*"):
            if not child.is_symlink():
                yield from _without(child, private)
