"""The XML node, where it reads XML."""

import re
from html.entities import html5
from typing import TYPE_CHECKING

from evalbot.errors import StepFailed
from evalbot.n8n.node import Node
from evalbot.n8n.nodes.base import NodeType
from evalbot.n8n.nodes.data import unknown_option
from evalbot.values import Json, JsonObject, to_text

if TYPE_CHECKING:
    from evalbot.n8n.replay.jobs import NodeRun

_USUAL = {"attrkey": "$", "charkey": "_", "explicitRoot": True, "mergeAttrs": True}
_OFF = ("explicitArray", "ignoreAttrs", "normalize", "normalizeTags", "trim")


class XmlToJson(NodeType):
    is_fixed_whole = True

    def lacks(self, node: Node) -> str | None:
        return unknown_option(node, (*_USUAL, *_OFF))

    async def run(self, turn: "NodeRun") -> list[JsonObject]:
        parameters, items = await turn.parameters(), []
        name = to_text(parameters.get("dataPropertyName", "data"))
        options = _USUAL | (parameters.get("options") or {})
        for index, item in enumerate(turn.batch.items):
            try:
                if name not in item.json:
                    raise StepFailed(f"item {index} has no field `{name}`")
                json = _Reader(options).read(to_text(item.json[name]))
                items.append({"json": json, "from": index})
            except StepFailed:
                # Where it is set to go on, n8n drops the item.
                if turn.node.conduct.on_error == "stop":
                    raise
        return items


class _Reader:
    def __init__(self, options: JsonObject) -> None:
        self._options = options
        # The elements that are open: the fields of each, and the pieces of its text.
        self._open: list[tuple[JsonObject, list[str]]] = [({}, [])]

    def read(self, text: str) -> JsonObject:
        from xml.parsers import expat

        parser = expat.ParserCreate("utf-8")
        # So that HTML's entities are handed to `_entity`, and are no error.
        parser.UseForeignDTD(True)
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler, parser.SkippedEntityHandler = self._text, self._entity
        parser.EntityDeclHandler = _refuse_entity
        try:
            parser.Parse(text.lstrip("\ufeff \t\r\n").encode(errors="replace"), True)
        except expat.ExpatError as error:
            raise StepFailed(f"the text is not XML: {error}") from None
        [(name, root)] = self._open[0][0].items()
        root = root[0] if self._options.get("explicitArray") else root
        return (
            root if isinstance(root, dict) and not self._options["explicitRoot"] else {name: root}
        )

    def _start(self, _: str, attributes: dict[str, str]) -> None:
        fields: JsonObject = {}
        if attributes and not self._options.get("ignoreAttrs"):
            if self._options["mergeAttrs"]:
                for name, value in attributes.items():
                    self._add(fields, name, value)
            else:
                fields[self._options["attrkey"]] = attributes
        self._open.append((fields, []))

    def _text(self, text: str) -> None:
        self._open[-1][1].append(text)

    def _entity(self, name: str, _: bool) -> None:
        if f"{name};" not in html5:
            _refuse_entity(name)
        self._text(html5[f"{name};"])

    def _end(self, name: str) -> None:
        fields, pieces = self._open.pop()
        text = "".join(pieces)
        if text.strip():
            text = re.sub(r"\s{2,}", " ", text).strip() if self._options.get("normalize") else text
            text = text.strip() if self._options.get("trim") else text
            fields = fields and {self._options["charkey"]: text} | fields
        name = name.lower() if self._options.get("normalizeTags") else name
        self._add(self._open[-1][0], name, fields or text)

    def _add(self, fields: JsonObject, name: str, value: Json) -> None:
        if name not in fields:
            fields[name] = [value] if self._options.get("explicitArray") else value
        elif isinstance(fields[name], list):
            fields[name].append(value)
        else:
            fields[name] = [fields[name], value]


def _refuse_entity(name: str, *_: object) -> None:
    raise StepFailed(f"the XML has an entity of its own, `{name}`")
