"""The Information Extractor, the Text Classifier and Sentiment Analysis: a text in, JSON out."""

import re
from collections.abc import Collection
from typing import TYPE_CHECKING

from evalbot.errors import StepFailed
from evalbot.n8n.node import Node, entries, is_expression, literal
from evalbot.n8n.nodes.ai import AiType
from evalbot.n8n.nodes.data import unknown_option
from evalbot.values import Json, JsonObject, KeyPath, to_text

if TYPE_CHECKING:
    from evalbot.n8n.replay.ai import Talk

_TEMPLATE = ("options", "systemPromptTemplate")
_SENTIMENTS = "Positive, Neutral, Negative"
_DATE = {"type": "string", "format": "date", "pattern": r"^\d{4}-\d\d-\d\d$"}


class Reader(AiType):
    """The system message is the node's template and the schema; the user's is the text."""

    text_key = "inputText"
    options: Collection[str] = ()
    # In evalbot's words, where the node has no template of its own.
    task: str

    def texts(self, node: Node) -> dict[str, KeyPath]:
        return {"prompt": (self.text_key,), "system": _TEMPLATE}

    def lacks(self, node: Node) -> str | None:
        known = (*self.options, "systemPromptTemplate", "batching")
        return unknown_option(node, known) or super().lacks(node)

    async def read(
        self, talk: "Talk", schema: JsonObject, values: dict[str, str], *rules: str, mends: Json
    ) -> JsonObject:
        text = talk.get(self.text_key)
        if text is None or not to_text(text).strip():
            raise StepFailed(f"its text is empty (item {talk.index})")
        parser = talk.own_parser(schema, bool(mends))
        task = _filled(to_text(talk.get(*_TEMPLATE, default=self.task)), values)
        system = "\n".join([task, parser.instructions, *rules])
        reply = await talk.ask(talk.request([("system", system), ("user", text)]))
        return await parser.parse(reply.text, talk.turn.replay)


class InformationExtractor(Reader):
    text_key = "text"
    task = "Take the fields that are asked for from the text. Leave out one that it does not give."

    async def converse(self, talk: "Talk") -> JsonObject:
        from evalbot.n8n.replay.parsers import schema_of

        if talk.get("schemaType", default="fromAttributes") != "fromAttributes":
            schema = schema_of(talk.node, talk.parameters, required_since=1.2)
        elif rows := entries(talk.parameters, "attributes", "attributes"):
            required = [to_text(row.get("name", "")) for row in rows if row.get("required")]
            properties = {to_text(row.get("name", "")): _attribute(row) for row in rows}
            schema = {"type": "object", "properties": properties, "required": required}
        else:
            raise StepFailed("it has no attributes to extract")
        return await self.read(talk, schema, {}, mends=True)


class TextClassifier(Reader):
    always_branches = True
    passes_items_on = True
    options = ("multiClass", "fallback", "enableAutoFixing")
    task = "Decide which of these categories the user's text belongs to: {categories}."

    def outputs(self, node: Node) -> list[Json]:
        rows = entries(node.parameters, "categories", "categories")
        other = ["Other"] if node.get("options", "fallback") == "other" else []
        return [*(literal(row.get("category")) for row in rows), *other]

    async def converse(self, talk: "Talk") -> JsonObject:
        rows = entries(talk.parameters, "categories", "categories")
        if not rows:
            raise StepFailed("it has no categories")
        names = [to_text(row.get("category", "")) for row in rows]
        meanings = {
            name: f'Whether the text belongs to "{name}": {row.get("description", "")}'
            for name, row in zip(names, rows, strict=True)
        }
        several = "Any number" if talk.get("options", "multiClass") else "At most one"
        none = "If no category fits well, make all of them false."
        if talk.get("options", "fallback") == "other":
            meanings["fallback"] = "Whether the text belongs to none of the categories"
            none = 'If no category fits, make "fallback" true.'
        properties = {name: {"type": "boolean", "description": m} for name, m in meanings.items()}
        schema = {"type": "object", "properties": properties, "required": list(properties)}
        rules = f"{several} of the categories may be true.", none
        mends = talk.get("options", "enableAutoFixing")
        return await self.read(talk, schema, {"categories": ", ".join(names)}, *rules, mends=mends)

    async def items_of(self, talk: "Talk") -> list[JsonObject]:
        chosen = (await self.converse(talk))["output"]
        rows = entries(talk.parameters, "categories", "categories")
        names = [*(to_text(row.get("category", "")) for row in rows), "fallback"]
        outputs = [index for index, name in enumerate(names) if chosen.get(name)]
        return [{"json": talk.item, "output": output} for output in outputs]


class SentimentAnalysis(Reader):
    always_branches = True
    passes_items_on = True
    options = ("categories", "includeDetailedResults", "enableAutoFixing")
    task = "Judge the sentiment of the user's text, as one of these: {categories}."

    def outputs(self, node: Node) -> list[Json]:
        return list(_sentiments(node))

    def lacks(self, node: Node) -> str | None:
        if is_expression(node.get("options", "categories")):
            return f"evalbot lacks an expression for the option `categories` of `{node.type}`"
        return super().lacks(node)

    async def converse(self, talk: "Talk") -> JsonObject:
        if not (names := _sentiments(talk.node)):
            raise StepFailed("it has no categories")
        share = {"type": "number", "minimum": 0, "maximum": 1}
        properties = {
            "sentiment": {"type": "string", "enum": names},
            "strength": share | {"description": "How strongly the text shows that sentiment"},
            "confidence": share,
        }
        schema = {"type": "object", "properties": properties, "required": list(properties)}
        mends = talk.get("options", "enableAutoFixing")
        return await self.read(talk, schema, {"categories": ", ".join(names)}, mends=mends)

    async def items_of(self, talk: "Talk") -> list[JsonObject]:
        found = (await self.converse(talk))["output"]
        analysis = {"category": found.pop("sentiment")}
        output = _sentiments(talk.node).index(analysis["category"])
        analysis |= found if talk.get("options", "includeDetailedResults") else {}
        return [{"json": talk.item | {"sentimentAnalysis": analysis}, "output": output}]


def _sentiments(node: Node) -> list[str]:
    listed = to_text(literal(node.get("options", "categories", default=_SENTIMENTS)))
    return [name.strip() for name in listed.split(",") if name.strip()]


def _attribute(row: JsonObject) -> JsonObject:
    kind = row.get("type", "string")
    return (_DATE if kind == "date" else {"type": kind}) | {
        "description": row.get("description", "")
    }


def _filled(template: str, values: dict[str, str]) -> str:
    """As LangChain fills a template, in which a brace has to be doubled."""

    def value(found: re.Match[str]) -> str:
        if found[0] in ("{{", "}}"):
            return found[0][0]
        if found[1] not in values:
            raise StepFailed(f"its system prompt has `{found[0]}`: double a brace that is meant")
        return values[found[1]]

    return re.sub(r"\{\{|\}\}|\{([^{}]*)\}|[{}]", value, template)
