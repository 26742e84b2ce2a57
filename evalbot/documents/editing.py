"""Changes one value in a YAML or JSON file, and leaves every other byte as it was."""

import json
from collections.abc import Iterable

from evalbot.documents.document import Document, Place
from evalbot.documents.layout import Entry, TextSpan
from evalbot.documents.splicing import Splicer
from evalbot.encoding import BadEncoding, decode
from evalbot.errors import InvalidFiles, UsageError
from evalbot.json_text import parse_json
from evalbot.values import Json, digest


class CannotEdit(UsageError):
    """The message lacks the file's name, which only the caller knows."""


def set_value(data: bytes, place: Place, value: Json, *, before: str | None = None) -> bytes:
    """Adds or replaces. A new key goes last, or `before` this one if it is there."""
    file = _File(data, place)
    trail = file.trail
    parent = trail[-1][1].value if trail else file.splicer.root
    missing = place[len(trail) :]
    for name in reversed(missing[1:]):
        value = {name: value}
    old = _at(file.content, place[: len(trail)])
    if missing and parent and parent.kind in ("mapping", "list"):
        name, names = missing[0], [entry.name for entry in parent.entries]
        if parent.kind == "list" and name != len(names):
            raise file.refusal(f"the list has {len(names)} entries")
        position = names.index(before) if before in names else len(names)
        ways = file.splicer.add(parent, name, value, position)
        grown = [*old, value] if isinstance(old, list) else old | {name: value}
        return file.verified(ways, place[: len(trail)], grown)
    if missing:
        if old is not None:
            raise file.refusal("what should hold it is no mapping")
        value = {missing[0]: value}
    if parent and digest(old) == digest(value):
        return data
    if parent and _goes_key_by_key(file.splicer.lines_of(parent), old, value):
        for key, item in value.items():
            data = set_value(data, (*place, key), item)
        for key in old.keys() - value.keys():
            data = remove(data, (*place, key))
        return data
    ways = file.splicer.replace(*trail[-1], value) if trail else file.splicer.replace_all(value)
    return file.verified(ways, place[: len(trail)], value)


def remove(data: bytes, place: Place) -> bytes:
    file = _File(data, place)
    parent, entry = file.found()
    rest = _at(file.content, place[:-1]).copy()
    del rest[place[-1]]
    if not rest:
        outer = file.trail[:-1]
        ways = file.splicer.replace(*outer[-1], rest) if outer else file.splicer.replace_all(rest)
        return file.verified(ways, place[:-1], rest)
    return file.verified(file.splicer.remove(parent, entry), place[:-1], rest)


def rename_key(data: bytes, place: Place, new: str) -> bytes:
    file = _File(data, place)
    key, mapping = file.found()[1].key, _at(file.content, place[:-1])
    if key is None:
        raise file.refusal("it is in a list, so it has no key")
    if new in mapping and new != place[-1]:
        raise file.refusal(f"`{new}` is there already")
    renamed = {new if name == place[-1] else name: item for name, item in mapping.items()}
    return file.verified(file.splicer.rename(key, new), place[:-1], renamed)


class _File:
    def __init__(self, data: bytes, place: Place) -> None:
        self._place = place
        try:
            self._saved = decode(data)
            text = self._saved.text
            self._is_json = _is_json(text)
            self.content = self._read(text)
        except BadEncoding as error:
            raise self.refusal(str(error)) from None
        except InvalidFiles as error:
            first = error.problems[0]
            raise self.refusal(f"line {first.line}: {first.message}") from None
        if "\r" in text and "\n" not in text:
            raise self.refusal("its lines end in CR alone; save it with LF or CRLF")
        self.splicer = Splicer(text, self._is_json)
        # The part of the place that the file has: each entry, with what holds it.
        self.trail: list[tuple[TextSpan, Entry]] = []
        span = self.splicer.root
        for name in place:
            if span and span.kind == "alias":
                raise self.refusal("it comes from an alias; change it by hand")
            if span is None or (entry := span.entry(name)) is None:
                break
            self.trail.append((span, entry))
            span = entry.value

    def found(self) -> tuple[TextSpan, Entry]:
        if not self.trail or len(self.trail) < len(self._place):
            raise self.refusal("it is not written there")
        return self.trail[-1]

    def verified(self, ways: Iterable[str], place: Place, value: Json) -> bytes:
        """The first text that reads as before, but with `value` at `place`."""
        wanted = _canonical(replaced(self.content, place, value))
        for text in ways:
            try:
                if _canonical(self._read(text)) == wanted:
                    return self._saved.encode(text)
            except InvalidFiles:
                continue
            except BadEncoding as error:
                raise self.refusal(str(error)) from None
        raise self.refusal("other values would change too, as through an alias; change it by hand")

    def refusal(self, reason: str) -> CannotEdit:
        return CannotEdit(f"cannot change `{'.'.join(map(str, self._place))}`: {reason}")

    def _read(self, text: str) -> Json:
        name = "file.json" if self._is_json else "file.yaml"
        content, problems = Document(name, text.replace("\r\n", "\n")).parse()
        if problems:
            raise InvalidFiles(problems)
        return content


def _is_json(text: str) -> bool:
    try:
        return isinstance(parse_json(text, nan_as_text=True, any_depth=True), dict | list)
    except ValueError:
        return False


def _goes_key_by_key(written: str, old: Json, new: Json) -> bool:
    """That keeps the comments inside a mapping, but cannot reorder its keys."""
    if not ("#" in written and isinstance(old, dict) and isinstance(new, dict) and new):
        return False
    return [key for key in old | new if key in new] == list(new)


def _at(content: Json, place: Place) -> Json:
    for name in place:
        content = content[name]
    return content


def replaced(content: Json, place: Place, value: Json) -> Json:
    """A copy with `value` at `place`."""
    if not place:
        return value
    changed = content.copy()
    changed[place[0]] = replaced(content[place[0]], place[1:], value)
    return changed


def _canonical(content: Json) -> str:
    return json.dumps(content, sort_keys=True)
