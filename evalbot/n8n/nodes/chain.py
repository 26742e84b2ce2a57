"""The Basic LLM Chain."""

from typing import TYPE_CHECKING

from evalbot.models.reply_text import json_in
from evalbot.n8n.node import Node, entries
from evalbot.n8n.nodes.ai import AiType
from evalbot.values import JsonObject, KeyPath

if TYPE_CHECKING:
    from evalbot.n8n.replay.ai import Talk


_SYSTEM = "SystemMessagePromptTemplate"
_ROLES = {_SYSTEM: "system", "AIMessagePromptTemplate": "assistant"}


class Chain(AiType):
    parser_switch_since = 1.4

    def texts(self, node: Node) -> dict[str, KeyPath]:
        paths: dict[str, KeyPath] = {"prompt": (_prompt_key(node),)}
        for index, row in enumerate(entries(node.parameters, "messages", "messageValues")):
            if row.get("type", _SYSTEM) == _SYSTEM:
                paths.setdefault("system", ("messages", "messageValues", index, "message"))
        return paths

    async def converse(self, talk: "Talk") -> JsonObject:
        rows = entries(talk.parameters, "messages", "messageValues")
        said = [(_ROLES.get(r.get("type", _SYSTEM), "user"), r.get("message")) for r in rows]
        parser = talk.parser(self.parser_of(talk.node))
        prompt = talk.prompt(_prompt_key(talk.node), chat_input_since=1.3, choice_since=1.4)
        if parser:
            prompt += f"\n\n{parser.instructions}"
        request = talk.request([*said, ("user", prompt)])
        text = (await talk.ask(request)).text.strip()
        if parser:
            return await parser.parse(text, talk.turn.replay)
        wants_json = {"response_format", "text"} & request.params.keys()
        data = json_in(text) if wants_json and talk.node.version >= 1.6 else None
        return data if isinstance(data, dict) else {"text": text}


def _prompt_key(node: Node) -> str:
    return "text" if node.version >= 1.4 else "prompt"
