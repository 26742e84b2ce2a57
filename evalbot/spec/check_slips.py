"""Checks that are valid, and look for something other than their writer meant."""

import re
from collections.abc import Iterator

from evalbot.documents.document import Document, Reading
from evalbot.matching.expressions import stray_anchor
from evalbot.values import Json, KeyPath, children, dig
from evalbot.wording import shorten

# Their texts are searched for.
SOUGHT = ("contains", "contains_any", "contains_all", "matches", "error")
_JAVASCRIPT_PATTERN = re.compile(r"/((?:[^/\\]|\\.)+)/(g?i?g?m?s?u?)")
_PYTHON_PATTERN = re.compile(r"""r(["'])(.+)\1""")


def read_with_checks(document: Document) -> Reading:
    """The line break with which YAML ends a `|` or `>` block is no part of a text to search for."""
    reading = document.read()
    for place, check in checks_in(reading.content):
        for key in filter(check.__contains__, () if check.get("exact") else SOUGHT):
            if isinstance(parts := check[key], list):
                check[key] = [_sought(p, document, (*place, key, i)) for i, p in enumerate(parts)]
            else:
                check[key] = _sought(parts, document, (*place, key))
    return reading


def _sought(part: Json, document: Document, place: KeyPath) -> Json:
    if isinstance(part, str) and part.endswith("\n") and part.strip() and document.is_block(place):
        return part.removesuffix("\n")
    return part


def checks_in(data: Json, at: KeyPath = ()) -> Iterator[tuple[KeyPath, Json]]:
    for section, members in children(data):
        if section in ("expect", "scorers"):
            for index, check in children(members):
                if isinstance(check, dict):
                    yield (*at, section, index), check
        elif section == "scenario":
            for index, turn in children(dig(members, "turns")):
                yield from checks_in(turn, (*at, "scenario", "turns", index))
        elif section == "cases" and not at:
            for index, case in children(members):
                yield from checks_in(case, ("cases", index))


def in_file(data: Json) -> Iterator[tuple[KeyPath, str]]:
    """Each place and message, for a workflow, an eval or a case. A case answers for its own."""
    for place, check in checks_in(data):
        if place[0] != "cases" and (message := in_check(check)):
            yield (*place, "matches"), message


def in_check(check: Json) -> str | None:
    if not isinstance(pattern := check.get("matches"), str):
        return None
    if found := _PYTHON_PATTERN.fullmatch(pattern):
        return f"the `r` and the quotes would be searched for too; write {_typed(found[2])}"
    # `/orders/` may be a path. A check that asks for it fails in plain sight if it is none.
    if (found := _JAVASCRIPT_PATTERN.fullmatch(pattern)) and (found[2] or check.get("not")):
        flags = re.sub("[gu]", "", found[2])
        meant = f"(?{flags}){found[1]}" if flags else found[1]
        return (
            f"the slashes would be searched for too; write {_typed(meant)}, "
            f"or {_typed('[/]' + pattern[1:])} if they are meant"
        )
    if (at := stray_anchor(pattern)) is not None:
        edge = "end" if pattern[at] == "$" else "start"
        meant = _typed(pattern[:at] + "\\" + pattern[at:])
        return f"`{pattern[at]}` is the {edge} of the text, so it cannot match here; write {meant}"
    return None


def _typed(pattern: str) -> str:
    return "'" + shorten(pattern, 120).replace("'", "''") + "'"
