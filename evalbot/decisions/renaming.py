"""Rewrites a step's key wherever an eval or a dataset spells it."""

import json
import posixpath
import re
from collections.abc import Callable
from dataclasses import dataclass

from evalbot.checks import STEP_KEYS, TEMPLATE_KEYS
from evalbot.documents.document import Document
from evalbot.documents.editing import rename_key, set_value
from evalbot.encoding import decode
from evalbot.plan.paths import show
from evalbot.spec.datasets.csv_header import header_start
from evalbot.values import Json, JsonObject, KeyPath, leaves

_TEMPLATE_TAG = re.compile(r"\{\{.*?\}\}|\{%.*?%\}", re.S)
_FIRST_ROW = re.compile(r'(?:"[^"]*"|[^"\r\n])*')


@dataclass(frozen=True)
class Renaming:
    old: str
    new: str

    def in_eval(self, data: bytes) -> bytes:
        content = Document("", decode(data).text).parse()[0]
        if content.get("step") == self.old:
            data = set_value(data, ["step"], self.new)
        if isinstance(content.get("cases"), list):
            for index, case in enumerate(content["cases"]):
                data = self._in_case(data, ("cases", index), case)
        return self._in_case(data, (), content)

    def for_dataset(self, path: str) -> Callable[[bytes], bytes]:
        suffix = posixpath.splitext(path.lower())[1]
        if suffix in (".csv", ".tsv"):
            return self._in_columns
        return self._in_json if suffix == ".json" else self._in_lines

    def _in_lines(self, data: bytes) -> bytes:
        def in_line(line: re.Match[str]) -> str:
            return self._in_json(line[0].encode()).decode()

        saved = decode(data)
        return saved.encode(re.sub(r"\S[^\r\n]*", in_line, saved.text))

    def _in_json(self, data: bytes) -> bytes:
        content = json.loads(decode(data).text)
        at: KeyPath = ()
        if isinstance(content, dict):
            if content.keys() != {"cases"}:
                return self._in_case(data, (), content)
            at, content = ("cases",), content["cases"]
        for index, case in enumerate(content):
            data = self._in_case(data, (*at, index), case)
        return data

    def _in_columns(self, data: bytes) -> bytes:
        column = re.compile(rf'(^|[,;\t|])( *"? *(?i:steps)\.){re.escape(self.old)}(?=\.)')

        def in_header(row: re.Match[str]) -> str:
            return column.sub(lambda found: found[1] + found[2] + self.new, row[0])

        saved = decode(data)
        start = header_start(saved.text)
        renamed = _FIRST_ROW.sub(in_header, saved.text[start:], count=1)
        return saved.encode(saved.text[:start] + renamed)

    def _in_case(self, data: bytes, at: KeyPath, case: JsonObject) -> bytes:
        """An eval's own keys are shaped like a case's."""
        fixtures = case.get("steps") or {}
        if self.old in fixtures and self.new not in fixtures:
            data = rename_key(data, (*at, "steps", self.old), self.new)
        for place, value in leaves(case.get("expect"), ("expect",)):
            if isinstance(value, str) and (renamed := self._in_check(place[2:], value)) != value:
                data = set_value(data, (*at, *place), renamed)
        return data

    def _in_check(self, place: KeyPath, value: str) -> Json:
        if place[0] in STEP_KEYS and value == self.old:
            return self.new
        if place[-1] == "$from" and f"{value}.".startswith(f"steps.{self.old}."):
            return f"steps.{self.new}" + value.removeprefix(f"steps.{self.old}")
        return _TEMPLATE_TAG.sub(self._in_tag, value) if place[0] in TEMPLATE_KEYS else value

    def _in_tag(self, tag: re.Match[str]) -> str:
        old = re.escape(self.old)
        read = rf"""(?<![\w.])steps(?:\.{old}(?!\w)|\[\s*(["']){old}\1\s*\])"""
        return re.sub(read, lambda _: show(("steps", self.new)), tag[0])
