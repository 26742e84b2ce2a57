"""What a step's `call` names, and where in the repository that is looked for."""

import posixpath
import re
from collections.abc import Iterator

from msgspec import Struct

# A package wins over a module of the same name.
PYTHON_ENDINGS = ("/__init__.py", ".py")


class Target(Struct, frozen=True):
    # A Python module's dotted name, or the path of a file.
    module: str
    # The function: attributes joined by dots. "default" for JavaScript's default export.
    name: str
    is_path: bool


def parse_target(call: str, language: str) -> Target:
    """Reads a `call`. Raises ValueError with the forms that there are."""
    if language == "python":
        module, _, name = call.rpartition(":")
        is_path = module.endswith(".py")
        # A module's file may have a name that no import statement could spell.
        is_module = is_path or re.fullmatch(r"[\w-]+(\.[\w-]+)*", module)
        if not (is_module and _is_dotted(name)):
            raise ValueError("must be `package.module:function` or `path/to/file.py:function`")
        return Target(module, name, is_path)
    path, name = call.rsplit("#", 1) if "#" in call else (call, "default")
    if not path or ":" in path or not _is_dotted(name.replace("$", "_")):
        raise ValueError("must be `path/to/file.js#export`, or the path alone for a default export")
    return Target(path, name, is_path=True)


def python_roots(cwd: str | None) -> list[str]:
    """The folders in which a Python module is looked for, in order. "" is the root."""
    return list(dict.fromkeys(joined(f, below) for below in ("", "src") for f in (cwd or "", "")))


def target_paths(target: Target, cwd: str | None) -> list[str]:
    """The files that may hold the target, in order."""
    if target.is_path:
        return list(dict.fromkeys(joined(folder, target.module) for folder in ("", cwd or "")))
    stem = target.module.replace(".", "/")
    return [joined(root, stem + end) for root in python_roots(cwd) for end in PYTHON_ENDINGS]


def joined(*parts: str) -> str:
    """A path without `.` and `..` inside it. "" is the root."""
    path = posixpath.normpath(posixpath.join(*parts))
    return "" if path == "." else path


def folders_around(path: str) -> Iterator[str]:
    """From the nearest to the root."""
    while path:
        yield (path := path.rpartition("/")[0])


def _is_dotted(name: str) -> bool:
    return all(part.isidentifier() for part in name.split("."))
