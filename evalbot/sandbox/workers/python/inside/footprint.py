"""Notes what this process touches of the app, for `own_code/footprints.py` to read.

Each fact is written as it first happens, so that none is lost to a fork, an exit or a kill.
"""

from __future__ import annotations

import functools
import json
import os
import sys
from contextlib import suppress
from types import CodeType, FrameType
from typing import Any

from . import lines
from .imports import APP

_FILE = os.environ.get("EVALBOT_FOOTPRINT", "")
# Packages whose compiled code reads no file but through Python.
_READ_THROUGH_PYTHON = {
    *("pydantic", "pydantic_core", "jiter", "orjson", "ujson", "msgpack", "ormsgpack", "yaml"),
    *("aiohttp", "frozenlist", "multidict", "propcache", "yarl", "websockets", "httptools"),
    *("charset_normalizer", "markupsafe", "regex", "rpds", "tiktoken", "uuid_utils", "wrapt"),
    *("_brotli", "xxhash", "zstandard", "greenlet", "numpy", "pandas", "sqlalchemy"),
    *("cryptography", "_cffi_backend", "google"),
}
# These start programs, or load libraries, only to ask about the machine.
_ASK_THE_MACHINE = {"platform", "uuid", "ctypes.util", "distro.distro"}
_IMPORTERS = "_frozen_importlib", "importlib._bootstrap", "zipimport", "_evalbot"

_noted: set[tuple[Any, ...]] = set()
# Kept back while a zygote imports, since it belongs to every replay.
_held: list[str] | None = None


def watch() -> None:
    global _held
    if sys.argv[0].endswith("_evalbot_zygote.py"):
        _held = []
    note("began", str(os.getpid()))
    note("ended", str(os.getpid()))
    lines.start(note)
    sys.meta_path.insert(0, _Seeker())
    for name in ("stat", "access"):
        _watch_looking(name)
    sys.addaudithook(_audit)


def begin_replay() -> None:
    global _held
    held, _held = _held, None
    if held:
        _write("".join(held) + "\n")


def note(*fact: Any) -> None:
    if fact not in _noted:
        _noted.add(fact)
        (_write if _held is None else _held.append)(json.dumps(fact) + "\n")


def _write(text: str) -> None:
    try:
        file = os.open(_FILE, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        try:
            if os.write(file, text.encode()) < len(text):
                raise OSError
        finally:
            os.close(file)
    except OSError:
        # With its first line gone, what is left of it is not believed.
        with suppress(OSError):
            os.unlink(_FILE)


@functools.lru_cache(maxsize=None)  # noqa: UP033 (the app's Python may be 3.8)
def _own(path: str) -> str | None:
    """An absolute path, from the app's top. None if it leads elsewhere."""
    real = os.path.realpath(path)
    return real[len(APP) + 1 :] if f"{real}/".startswith(f"{APP}/") else None


def _place(path: Any) -> str | None:
    try:
        return _own(os.path.abspath(os.fsdecode(path)))
    except (TypeError, ValueError, OSError):  # A descriptor, or nothing that can be opened.
        return None


def _callers() -> list[str]:
    """The modules of the code that is running, innermost first."""
    frame: FrameType | None = sys._getframe()
    names = []
    while frame:
        names.append(str(frame.f_globals.get("__name__")))
        frame = frame.f_back
    return [name for name in names if name != __name__]


def _opened(path: Any, *_: Any) -> None:
    if path is _FILE or str(path).endswith(".pyc") or (own := _place(path)) is None:
        return None
    if not own.endswith(".py"):
        return note("opened", own)
    callers = _callers()
    if not callers or callers[0].startswith(_IMPORTERS):
        return note("import_lines", own, 0)
    # Tracebacks and frameworks read the source of code that was loaded.
    if "linecache" in callers[:2]:
        asker = next((c for c in callers if c not in ("tokenize", "linecache", "inspect")), "")
        if "inspect" not in callers or not _place(getattr(sys.modules.get(asker), "__file__", 0)):
            return None
    return note("opened", own)


def _listed(path: Any) -> None:
    own = _place("." if path is None else path)
    # Looking for a module, or for installed packages, is not a use of the folder's other files.
    machinery = *_IMPORTERS, "importlib.metadata", "importlib_metadata"
    if own is not None and not _callers()[0].startswith(machinery):
        note("listed", own)


def _executed(code: Any) -> None:
    if isinstance(code, CodeType) and not code.co_filename.startswith("<"):
        own = _place(code.co_filename)
        if own and own.endswith(".py"):
            note("import_lines", own, 0)
            lines.follow(code, own)
        elif own:
            note("opened", own)


def _copied_code(_: Any, filename: str, *__: Any) -> None:
    """A copy of a function's code is not monitored."""
    if lines.MONITORING and not filename.startswith("<") and (own := _place(filename)):
        note("opened", own)


def _connected(database: Any) -> None:
    from urllib.parse import unquote

    name = os.fsdecode(database)
    if name.startswith("file:"):
        name = unquote(name[len("file:") :].partition("?")[0])
    if name not in ("", ":memory:"):
        _opened(name)


def _imported(name: str, compiled_file: str | None, *_: Any) -> None:
    package = name.partition(".")[0]
    is_standard = "/lib-dynload/" in (compiled_file or "") and "dbm" not in name
    if compiled_file and (own := _place(compiled_file)):
        note("opened", own)
    if compiled_file and not (is_standard or package in _READ_THROUGH_PYTHON or "__mypyc" in name):
        note("native", package)


def _loaded_library(name: Any) -> None:
    if name and _ASK_THE_MACHINE.isdisjoint(_callers()):
        note("native", os.path.basename(str(name)))


def _started(program: Any, *_: Any) -> None:
    if _ASK_THE_MACHINE.isdisjoint(_callers()):
        note("unobserved", os.path.basename(os.fsdecode(program).strip().partition(" ")[0]))


def _tracer_changed() -> None:
    if not lines.MONITORING and _callers()[:1] != ["threading"]:
        note("unobserved", "sys.settrace")


_LISTENERS: dict[str, Any] = {
    **dict.fromkeys(("open", "os.rename", "os.link"), _opened),
    **dict.fromkeys(("os.listdir", "os.scandir"), _listed),
    **dict.fromkeys(("subprocess.Popen", "os.system", "os.exec", "os.posix_spawn"), _started),
    "os.fwalk": lambda *_: note("native", "os.fwalk"),
    "exec": _executed,
    "code.__new__": _copied_code,
    "import": _imported,
    "ctypes.dlopen": _loaded_library,
    "sqlite3.connect": _connected,
    "sys.settrace": _tracer_changed,
}


def _audit(event: str, args: tuple[Any, ...]) -> None:
    if event in _LISTENERS:
        try:
            _LISTENERS[event](*args)
        except Exception:  # It would be raised in the app.
            note("unobserved", event)


def _watch_looking(name: str) -> None:
    """Python has no audit event for asking whether a file exists."""
    real = getattr(os, name)

    def look(path: Any, *args: Any, **options: Any) -> Any:
        if own := _place(path):
            is_module = own.endswith(".py")
            note(*(("sought", os.path.basename(own)[:-3]) if is_module else ("opened", own)))
        return real(path, *args, **options)

    # Unlike a function, it does not become a method where a class holds it.
    watched = functools.update_wrapper(functools.partial(look), real)
    setattr(os, name, watched)
    for able in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
        if real in able:
            able.add(watched)


class _Seeker:
    """Notes the names of modules that a new file of the app could answer to."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> None:
        if path is None or any(_place(folder) is not None for folder in path):
            note("sought", name.rpartition(".")[2])
