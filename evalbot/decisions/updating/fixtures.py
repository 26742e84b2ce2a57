"""Carries the change in a step's output into the fixtures that stand for that step."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from evalbot.decisions.cases import Rename, Set
from evalbot.decisions.renaming import own_checks
from evalbot.decisions.updating.seen import Seen
from evalbot.engine.fixtures import Field, field_at
from evalbot.spec.checks import path_key
from evalbot.spec.workflow import Workflow
from evalbot.values import Json, JsonObject, KeyPath, children, dig, digest, same, walk

_PLAIN_PATH = re.compile(r'(?:\[(?:-?\d+|\*)?\]|\.?(?:\w+|"[^"\\]*"))+')
_PATH_PART = re.compile(r'\[[^\]]*\]|\w+|"[^"]*"')


@dataclass(frozen=True)
class Gave:
    """A step's output on each side, for the same fixtures."""

    before: Json
    after: Json
    seen: Seen


@dataclass
class OutputChange:
    key: str
    workflow: Workflow
    gave: Sequence[Gave]

    @cached_property
    def renamed(self) -> dict[Field, str]:
        """The fields whose values have moved to a new key beside them, wherever they showed."""
        found: dict[Field, set[str]] = {}
        old = _fields(one.before for one in self.gave)
        for place, before, after in self._mappings():
            at = field_at(place)
            for key in (key for key in before if (*at, key) in self._lost):
                fits = {k for k in after if (*at, k) not in old and same(after[k], before[key])}
                found[(*at, key)] = found.get((*at, key), fits) & fits
        taken = [(field[:-1], *keys) for field, keys in found.items()]
        return {
            field: next(iter(keys))
            for field, keys in found.items()
            if len(keys) == 1 and taken.count((field[:-1], *keys)) == 1
        }

    def lost_in(self, case: JsonObject) -> Iterator[tuple[str, str | None]]:
        """The fields of its fixtures that the step no longer gives, each with any new name."""
        for _, fixture in self._fixtures_in(case):
            for place, _ in walk(fixture):
                if (field := field_at(place)) in self._lost and isinstance(field[-1], str):
                    yield field[-1], self.renamed.get(field)

    @cached_property
    def _lost(self) -> set[Field]:
        return _fields(one.before for one in self.gave) - _fields(one.after for one in self.gave)

    def rename_in_fixtures(self, case: JsonObject) -> Iterator[Rename]:
        for at, fixture in self._fixtures_in(case):
            for place, _ in reversed(list(walk(fixture))):
                new = self.renamed.get(field_at(place))
                if new and new not in dig(fixture, *place[:-1]):
                    yield Rename((*at, *place), new)

    def rename_in_paths(self, case: JsonObject) -> Iterator[Set]:
        """For the step's own evals. A path with a filter or a function is left as it is."""
        for at, check in own_checks(case):
            path = check.get("path")
            # That the old field is absent may be just what the check is about.
            wants_none = check.get("present") is bool(check.get("not"))
            if wants_none or not (isinstance(path, str) and _PLAIN_PATH.fullmatch(path)):
                continue
            if (renamed := self._in_path(path)) != path:
                yield Set((*at, "path"), renamed)

    def refresh(self, case: JsonObject, is_read: Callable[[str], bool]) -> Iterator[Set]:
        """A copy of an old output becomes the new one. Others only get new fields that are read."""
        for at, fixture in self._fixtures_in(case):
            found = {}
            for one in self.gave:
                before = self._with_new_names(one.before)
                if _is_part(fixture, before):
                    new = _like(fixture, before, one.after, is_read)
                    found[digest(new)] = new, one
            # While the step still gives it, it stands for a path that is still taken.
            is_given = any(_is_part(fixture, one.after) for one in self.gave)
            copies = [
                (new, one) for new, one in found.values() if not is_given or _is_part(fixture, new)
            ]
            if len(copies) == 1:
                [(new, one)] = copies
                one.seen.require_harmless(fixture, new, "")
                yield from (Set((*at, *place), value) for place, value in differences(fixture, new))
            else:
                yield from self._additions(at, fixture, is_read)

    def _additions(
        self, at: KeyPath, fixture: Json, is_read: Callable[[str], bool]
    ) -> Iterator[Set]:
        for place, mapping in walk(fixture):
            for (field, key), (value, seen) in self._added.items():
                lacks = (
                    isinstance(mapping, dict) and field == field_at(place) and key not in mapping
                )
                if lacks and is_read(key):
                    seen.require_harmless(None, value, key)
                    yield Set((*at, *place, key), value)

    @cached_property
    def _added(self) -> dict[tuple[Field, str], tuple[Json, Seen]]:
        """The first value of each new field."""
        old = _fields(self._with_new_names(one.before) for one in self.gave)
        added: dict[tuple[Field, str], tuple[Json, Seen]] = {}
        for one in self.gave:
            for place, value in walk(one.after):
                field = field_at(place)
                if field and isinstance(field[-1], str) and field not in old and field[:-1] in old:
                    added.setdefault((field[:-1], field[-1]), (value, one.seen))
        return added

    def _mappings(self) -> Iterator[tuple[KeyPath, JsonObject, JsonObject]]:
        for one in self.gave:
            for place, before in walk(one.before):
                after = dig(one.after, *place)
                if isinstance(before, dict) and isinstance(after, dict):
                    yield place, before, after

    def _fixtures_in(self, case: JsonObject) -> Iterator[tuple[KeyPath, Json]]:
        """In the shape of `gave`: an n8n node that branches has one for each output."""
        for holder in sorted(self.workflow.holders_of(self.key)):
            at = "steps", holder, "output"
            if (fixture := dig(case, *at)) is None:
                continue
            if self.workflow.without_branches(fixture) is fixture:
                yield at, fixture
            else:
                yield from (((*at, name), items) for name, items in children(fixture) if items)

    def _with_new_names(self, value: Json, at: Field = ()) -> Json:
        if isinstance(value, list):
            return [self._with_new_names(item, (*at, 0)) for item in value]
        if not isinstance(value, dict):
            return value
        return {
            self.renamed.get((*at, key), key): self._with_new_names(item, (*at, key))
            for key, item in value.items()
        }

    def _in_path(self, path: str) -> str:
        field: list[str | int] = []

        def in_part(part: re.Match[str]) -> str:
            field.append(0 if part[0][0] == "[" else part[0].strip('"'))
            # Before an n8n node's items may stand the name of their output.
            is_in_branch = field[1:2] == [0] and self.workflow.without_branches({}) == []
            new = self.renamed.get(tuple(field[is_in_branch:]))
            return path_key(new) if new else part[0]

        return _PATH_PART.sub(in_part, path)


def _fields(outputs: Iterable[Json]) -> set[Field]:
    return {field_at(place) for output in outputs for place, _ in walk(output)}


def differences(old: Json, new: Json, at: KeyPath = ()) -> Iterator[tuple[KeyPath, Json]]:
    """The smallest parts to set, so that the rest stays as it is written."""
    are_mappings = isinstance(old, dict) and isinstance(new, dict) and old.keys() <= new.keys()
    if are_mappings or (isinstance(old, list) and isinstance(new, list) and len(old) == len(new)):
        for key, item in children(new):
            yield from differences(dig(old, key, default=...), item, (*at, key))
    elif not same(old, new):
        yield at, new


def _is_part(fixture: Json, output: Json) -> bool:
    """A fixture may leave out what is not read, and hold an item's place with null."""
    if isinstance(fixture, dict) and isinstance(output, dict):
        return all(key in output and _is_part(item, output[key]) for key, item in fixture.items())
    if isinstance(fixture, list) and isinstance(output, list) and 0 < len(fixture) <= len(output):
        return all(a is None or _is_part(a, b) for a, b in zip(fixture, output, strict=False))
    return same(fixture, output)


def _like(fixture: Json, before: Json, after: Json, is_read: Callable[[str], bool]) -> Json:
    """As much of `after` as the fixture has of `before`."""
    if same(fixture, before):
        return after
    if isinstance(fixture, dict) and isinstance(after, dict):
        kept = {k: _like(v, before[k], after[k], is_read) for k, v in fixture.items() if k in after}
        return kept | {k: v for k, v in after.items() if k not in before and is_read(k)}
    if isinstance(fixture, list) and isinstance(after, list):
        items = zip(fixture, before, after, strict=False)
        return [None if item is None else _like(item, a, b, is_read) for item, a, b in items]
    return after
