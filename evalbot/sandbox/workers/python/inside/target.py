"""Imports the function that a step names, calls it, and says what went wrong."""

from __future__ import annotations

import errno
import importlib
import importlib.util
import inspect
import os
import sys
import traceback
from collections.abc import Callable, Iterator
from typing import Any

from . import background, imports
from .packages import outermost_package
from .runnables import BadArguments, as_function
from .values import as_annotated

NO_NETWORK = "the sandbox has no network: stub the tool, or leave a model's base URL to the SDK"


class BadTarget(Exception):
    """Its message is the whole story."""


def load(plan: dict[str, Any]) -> Any:
    name = plan["module"]
    if plan["file"]:
        found = _import_file(plan["file"])
    elif imports.locate(name.partition(".")[0]):
        found = importlib.import_module(name)
    else:
        raise BadTarget(f"the module `{name}` is neither in the repository nor installed")
    for part in plan["name"].split("."):
        found = getattr(found, part, None)
    if not callable(function := as_function(found)):
        raise BadTarget(f"`{name}` has no function `{plan['name']}`")
    return function


def _import_file(path: str) -> Any:
    """Under the name that the rest of the app knows it by, and with its neighbours in reach."""
    folder, stem = os.path.split(path[: -len(".py")])
    top = folder
    while os.path.exists(f"{top}/__init__.py") and top != imports.APP:
        top = os.path.dirname(top)
    roots = sorted((root for root in sys.path if imports.is_own(f"{root}/x")), key=len)
    if top not in sys.path:
        sys.path.insert(0, top)
    roots = [top] if top != folder else [*roots[::-1], top]
    # A package needs no `__init__.py`, so its name has to be as long as its imports take it to be.
    if package := outermost_package(path):
        above = os.path.dirname(package)
        roots = [root for root in roots if package.startswith(f"{root}/")] or [above]
        if roots[-1] not in sys.path:
            sys.path.insert(0, roots[-1])
    elif folder not in sys.path:
        # It may be a script beside an `__init__.py`. Last, so that no neighbour hides a library.
        sys.path.append(folder)
    for root in roots:
        name = os.path.relpath(f"{folder}/{stem}", root).replace("/", ".")
        name = name.removesuffix(".__init__")
        spec = None if name.startswith(".") or name in sys.modules else imports.locate(name)
        if spec and spec.origin == path:
            return importlib.import_module(name)
    by_path = imports.watched(importlib.util.spec_from_file_location(f"_app.{stem}", path))
    module = sys.modules[by_path.name] = importlib.util.module_from_spec(by_path)
    by_path.loader.exec_module(module)
    return module


def call(function: Any, arguments: Any, take: Callable[[Any], None]) -> None:
    """Gives `take` the value, and then lets what the call left running finish."""
    earlier_threads = set(sys._current_frames())
    if isinstance(arguments, dict):
        value = function(**as_annotated(function, arguments))
    else:
        value = function() if arguments is None else function(arguments)
    if inspect.isawaitable(value) or hasattr(value, "__anext__"):
        import asyncio

        asyncio.run(_settle(value, take))
    else:
        take(list(value) if isinstance(value, Iterator) else value)
    background.wait_for_threads(earlier_threads)


async def _settle(value: Any, take: Callable[[Any], None]) -> None:
    if inspect.isawaitable(value):
        value = await value
    if hasattr(value, "__anext__"):
        value = [item async for item in value]
    take(list(value) if isinstance(value, Iterator) else value)
    await background.wait_for_tasks()


def failure(error: BaseException) -> dict[str, str]:
    """An `error` is the app's fault. With `cannot`, nothing is known about the app."""
    if isinstance(error, (BadTarget, BadArguments)):
        return {"error": str(error)}
    traceback.print_exception(type(error), error, error.__traceback__)
    causes = list(_causes(error))
    if isinstance(error, ImportError) and (missing := _missing_package(causes)):
        return {"missing": missing}
    text = describe(error)
    return {"error": f"{text}; {NO_NETWORK}" if any(map(_is_network, causes)) else text}


def describe(error: BaseException) -> str:
    frames = traceback.walk_tb(error.__traceback__)
    places: list[tuple[Any, Any]] = [(frame.f_code.co_filename, line) for frame, line in frames]
    message = str(error)
    if isinstance(error, SyntaxError):
        message = error.msg
        places.append((error.filename, error.lineno))
    elif isinstance(error, MemoryError):
        message = "out of memory: see `sandbox.memory`"
    text = f"{type(error).__name__}: {message[:1000]}" if message else type(error).__name__
    own = [f" ({path}:{line})" for path, line in places if imports.is_own(path)]
    return (text + "".join(own[-1:])).replace(f"{imports.APP}/", "")


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(20):
        if error is None:
            return
        yield error
        error = error.__cause__ or error.__context__


def _missing_package(causes: list[BaseException]) -> str | None:
    for cause in causes:
        if isinstance(cause, ModuleNotFoundError) and cause.name:
            top = imports.locate(cause.name.partition(".")[0])
            places = [top.origin, *(top.submodule_search_locations or ())] if top else []
            return None if any(map(imports.is_own, places)) else cause.name
    return None


def _is_network(error: BaseException) -> bool:
    unreachable = isinstance(error, OSError) and error.errno == errno.ENETUNREACH
    refused = isinstance(error, ConnectionRefusedError) or type(error).__name__ == "gaierror"
    return unreachable or refused
