"""The kinds that ask whether a text is JSON, or holds some."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import ClassVar, Literal

from evalbot.checks.finding import Finding
from evalbot.checks.kind import LENIENT, Key, text_of
from evalbot.checks.shapes import as_plain_text
from evalbot.checks.values import Schema, ValueCheck
from evalbot.documents.document import Document
from evalbot.errors import CannotEvaluate, InvalidFiles
from evalbot.json_text import parse_json
from evalbot.matching.schema_fit import misfit
from evalbot.values import Json

_OBJECT_START = re.compile(r'\{\s*["}]')
_COMMENT = re.compile(r"""("(?:[^"\\\n]|\\.)*"|(?<![a-zA-Z])'[^'\n]*')|//""")
_MOST_OPEN = 100


class _JsonCheck(ValueCheck):
    options: ClassVar = {"schema": Schema.takes}

    def _claim(self) -> str:
        return f"{self.words} that fits the schema" if "schema" in self.given else str(self.words)

    @classmethod
    def worded(cls, expected: Json) -> str:
        return str(cls.words)

    def _fault(self, data: Json) -> str | None:
        return misfit(data, self.given["schema"]) if "schema" in self.given else None


class IsJson(_JsonCheck):
    key = "is_json"
    takes = Key(Literal[True], "The whole text is JSON, with no code fence or prose around it.")
    words = "is JSON"

    def compare(self, value: Json) -> Finding:
        try:
            fault = self._fault(parse_json(as_plain_text(text_of(value))))
        except ValueError:
            fault = "it is not JSON"
        return Finding(fault is None, text_of(value), fault)


class ContainsJson(_JsonCheck):
    key = "contains_json"
    takes = Key(Literal[True], "There is a JSON object somewhere in the text.")
    options: ClassVar = _JsonCheck.options | {"lenient": LENIENT}
    words = "contains JSON"

    def compare(self, value: Json) -> Finding:
        fault: str | None = "it holds no JSON object"
        search = _mappings_in if self.given.get("lenient") else _objects_in
        for found in search(as_plain_text(text_of(value))):
            if (fault := self._fault(found)) is None:
                break
        return Finding(fault is None, text_of(value), fault)


def _objects_in(text: str) -> Iterator[Json]:
    decoder, position = json.JSONDecoder(strict=False), 0
    while start := _OBJECT_START.search(text, position):
        try:
            found, position = decoder.raw_decode(text, start.start())
        except RecursionError:
            return
        except ValueError:
            position = start.start() + 1
        else:
            yield found


def _mappings_in(text: str) -> Iterator[Json]:
    """As promptfoo finds them: YAML in braces, with `//` comments, closed at the text's end."""
    ends, opened = {}, list[int]()
    for brace in re.finditer("[{}]", text):
        if brace[0] == "{":
            opened.append(brace.start())
        elif opened:
            ends[opened.pop()] = brace.end()
        # Each level may have the text read once more.
        if len(opened) > _MOST_OPEN:
            raise CannotEvaluate(f"the text has more than {_MOST_OPEN} braces open at once")
    position = 0
    while (start := text.find("{", position, -1)) >= 0:
        end, position = ends.get(start, len(text)), start + 1
        part = text[start:end]
        part += "}" * (part.count("{") - part.count("}"))
        with suppress(InvalidFiles):
            yield _mapping(part)
            position = end


def _mapping(text: str) -> Json:
    # Some JSON is not YAML.
    with suppress(ValueError):
        return parse_json(text)
    source = _COMMENT.sub(lambda found: found[1] or "#", text)
    # Without content, its key is a mapping, as in `{{name}}`.
    return Document("reply.yaml", source).read().content or {}
