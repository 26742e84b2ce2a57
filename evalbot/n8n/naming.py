"""The name that an n8n workflow gets from its file."""

import contextlib
import posixpath
from collections import defaultdict
from collections.abc import Iterable

from evalbot.repo.version import BadFile, Version


def plain_name(path: str) -> str:
    return _parts(path)[-1]


def namesakes(paths: Iterable[str]) -> list[list[str]]:
    """The JSON files that share a plain name, in groups."""
    groups = defaultdict(list)
    for path in paths:
        if path.endswith(".json"):
            groups[plain_name(path)].append(path)
    return [group for group in groups.values() if group[1:]]


def longer_names(paths: Iterable[str], version: Version) -> dict[str, str]:
    """By path, such as `sales.sync`. None of the namesakes keeps the plain name, so that a new
    file never takes over another's evals."""
    names = {}
    for group in namesakes(paths):
        parts = {path: _parts(path) for path in group if _mentions_n8n(path, version)}
        for path, own in parts.items() if len(parts) > 1 else ():
            others = [each for other, each in parts.items() if other != path]
            unique = (n for n in range(2, len(own)) if all(o[-n:] != own[-n:] for o in others))
            names[path] = ".".join(own[-next(unique, len(own)) :])
    return names


def _parts(path: str) -> list[str]:
    parts = posixpath.splitext(path)[0].split("/")
    return parts[:-1] if parts[1:] and parts[-1] == "workflow" else parts


def _mentions_n8n(path: str, version: Version) -> bool:
    with contextlib.suppress(BadFile):
        return "n8n-nodes-" in version.text(path)
    return False
