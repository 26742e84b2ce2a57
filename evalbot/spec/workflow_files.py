"""For the readers of workflow formats: a file's content, and the name that it gives a workflow."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterable

from evalbot.documents.document import Document
from evalbot.errors import InvalidFiles
from evalbot.values import Json


def content_of(document: Document) -> Json:
    """A file's parsed content.

    Shared by all readers, so none may change it. None for another tool's broken JSON.
    """
    return document.once(_content)


def _content(document: Document) -> Json:
    try:
        return document.read().content
    except InvalidFiles:
        # Other tools' JSON may have comments, as tsconfig.json does.
        if document.text.rstrip().endswith("}") and not re.search("nodes|steps", document.text):
            return None
        raise


def plain_name(path: str) -> str:
    return _parts(path)[-1]


def namesakes(paths: Iterable[str]) -> list[list[str]]:
    """The JSON files that share a plain name, in groups."""
    groups = defaultdict(list)
    for path in paths:
        if path.endswith(".json"):
            groups[plain_name(path)].append(path)
    return [group for group in groups.values() if group[1:]]


def longer_names(paths: Iterable[str], is_of_the_format: Callable[[str], bool]) -> dict[str, str]:
    """By path, such as `sales.sync`. None of the namesakes keeps the plain name, so that a new
    file never takes over another's evals."""
    names = {}
    for group in namesakes(paths):
        parts = {path: _parts(path) for path in group if is_of_the_format(path)}
        for path, own in parts.items() if len(parts) > 1 else ():
            others = [each for other, each in parts.items() if other != path]
            unique = (n for n in range(2, len(own)) if all(o[-n:] != own[-n:] for o in others))
            names[path] = ".".join(own[-next(unique, len(own)) :])
    return names


def _parts(path: str) -> list[str]:
    parts = posixpath.splitext(path)[0].split("/")
    return parts[:-1] if parts[1:] and parts[-1] == "workflow" else parts
