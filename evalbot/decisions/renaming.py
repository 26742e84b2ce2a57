"""Rewrites the name of a step or a tool wherever an eval or a case spells it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from evalbot.checks import KINDS, STEP_KEYS, TEMPLATE_KEYS
from evalbot.decisions.cases import Rename, Set
from evalbot.models.wire.tools import on_the_wire
from evalbot.plan.paths import show
from evalbot.spec.check_slips import checks_in
from evalbot.values import JsonObject, KeyPath, children, dig, leaves

_TEMPLATE_TAG = re.compile(r"\{\{.*?\}\}|\{%.*?%\}", re.S)
_TOOL_KEYS = [key for key, kind in KINDS.items() if kind.refers_to == "tools"]


def own_checks(case: JsonObject) -> Iterator[tuple[KeyPath, JsonObject]]:
    """With their places, and without those of the cases inside it."""
    return checks_in({key: value for key, value in case.items() if key != "cases"})


def _texts_of_checks(case: JsonObject) -> Iterator[tuple[KeyPath, KeyPath, str]]:
    """Each with the place of its check, and its own inside that."""
    for at, check in own_checks(case):
        yield from ((at, place, text) for place, text in leaves(check) if isinstance(text, str))


@dataclass(frozen=True)
class StepRenaming:
    old: str
    new: str

    def __call__(self, case: JsonObject) -> Iterator[Set | Rename]:
        if case.get("step") == self.old:
            yield Set(("step",), self.new)
        fixtures = case.get("steps") or {}
        if self.old in fixtures and self.new not in fixtures:
            yield Rename(("steps", self.old), self.new)
        for at, place, text in _texts_of_checks(case):
            if (renamed := self._in_check(place, text)) != text:
                yield Set((*at, *place), renamed)

    def _in_check(self, place: KeyPath, value: str) -> str:
        if place[0] in STEP_KEYS and value == self.old:
            return self.new
        if place[-1] == "$from" and f"{value}.".startswith(f"steps.{self.old}."):
            return f"steps.{self.new}" + value.removeprefix(f"steps.{self.old}")
        return _TEMPLATE_TAG.sub(self._in_tag, value) if place[0] in TEMPLATE_KEYS else value

    def _in_tag(self, tag: re.Match[str]) -> str:
        old = re.escape(self.old)
        read = rf"""(?<![\w.])steps(?:\.{old}(?!\w)|\[\s*(["']){old}\1\s*\])"""
        return re.sub(read, lambda _: show(("steps", self.new)), tag[0])


@dataclass(frozen=True)
class ToolRenaming:
    old: str
    new: str

    def __call__(self, case: JsonObject) -> Iterator[Set | Rename]:
        stubs = case.get("stubs") or {}
        if self.new not in stubs:
            yield from (Rename(("stubs", name), self.new) for name in stubs if self.names(name))
        for at, place, text in _texts_of_checks(case):
            if place[0] in _TOOL_KEYS and self.names(text):
                yield Set((*at, *place), self.new)
        for index, name in children(dig(case, "scenario", "reveal")):
            if self.names(name):
                yield Set(("scenario", "reveal", index), self.new)

    def names(self, written: str) -> bool:
        """An eval may write `slack.post` for an app's `slack_post`."""
        return "*" not in written and on_the_wire(written) == on_the_wire(self.old)
