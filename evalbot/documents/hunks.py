"""A change to a JSON file, cut up by its values: there, one line can hold a whole program."""

import itertools
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from evalbot.documents.editing import remove, set_value
from evalbot.encoding import decode
from evalbot.repo.hunks import Hunk, line_hunks
from evalbot.values import Json, KeyPath, dig, same, to_json

_ABSENT = object()


@dataclass(frozen=True)
class ValueHunk(Hunk):
    """Lines of the text at `place`. If it is `whole`, `before` is the old value, as JSON."""

    place: KeyPath = ()
    whole: bool = False


def value_hunks(was: Json, now: Json, path: str, place: KeyPath) -> Iterator[ValueHunk]:
    if isinstance(was, dict) and isinstance(now, dict):
        for key in now | was:
            yield from value_hunks(
                was.get(key, _ABSENT), now.get(key, _ABSENT), path, (*place, key)
            )
    elif isinstance(was, list) and isinstance(now, list) and len(was) == len(now):
        for index, pair in enumerate(zip(was, now, strict=True)):
            yield from value_hunks(*pair, path, (*place, index))
    elif isinstance(was, str) and isinstance(now, str):
        for hunk in line_hunks(path, was.split("\n"), now.split("\n")):
            yield ValueHunk(**vars(hunk), place=place)
    elif not same(was, now):
        before = None if was is _ABSENT else (to_json(was),)
        yield ValueHunk(path, range(0), before, place=place, whole=True)


def values_undone(hunks: Iterable[ValueHunk], data: bytes) -> bytes:
    content = json.loads(decode(data).text)
    in_order = sorted(hunks, key=lambda hunk: (str(hunk.place), hunk.lines.start, hunk.old_line))
    for place, group in itertools.groupby(in_order, lambda hunk: hunk.place):
        own = list(group)
        if own[0].before is None:
            data = remove(data, place)
        elif own[0].whole:
            data = set_value(data, place, json.loads(own[0].before[0]))
        else:
            lines = dig(content, *place).split("\n")
            for hunk in reversed(own):
                lines[hunk.lines.start : hunk.lines.stop] = hunk.before or ()
            data = set_value(data, place, "\n".join(lines))
    return data
