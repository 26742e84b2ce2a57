"""The Crypto node, where it takes a hash or an HMAC."""

import base64
import hashlib
import hmac
from typing import TYPE_CHECKING

from evalbot.errors import StepFailed
from evalbot.n8n.binary import content_of
from evalbot.n8n.node import Node
from evalbot.n8n.nodes.base import NodeType
from evalbot.values import JsonObject, to_text

if TYPE_CHECKING:
    from evalbot.n8n.replay.jobs import NodeRun

_TYPES = ("MD5", "SHA256", "SHA384", "SHA512", "SHA3-256", "SHA3-384", "SHA3-512")


class Crypto(NodeType):
    def lacks(self, node: Node) -> str | None:
        kind = node.get("type", default="MD5")
        return None if kind in _TYPES else f"evalbot lacks the hash `{kind}`"

    async def run(self, turn: "NodeRun") -> list[JsonObject]:
        async def one(index: int, parameters: JsonObject) -> list[JsonObject]:
            item, name = turn.batch.items[index], parameters.get("binaryPropertyName", "data")
            if is_file := parameters.get("binaryData"):
                if name not in item.binary:
                    raise StepFailed(f"item {index} has no file `{name}`")
                content = content_of(item.binary[name])
            else:
                content = _bytes("value", parameters, turn.node)
            kind = parameters.get("type", "MD5").lower().replace("-", "_")
            if parameters.get("action") == "hmac":
                digest = hmac.digest(_bytes("secret", parameters, turn.node), content, kind)
            else:
                digest = hashlib.new(kind, content).digest()
            is_base64 = parameters.get("encoding") == "base64"
            text = base64.b64encode(digest).decode() if is_base64 else digest.hex()
            json = item.json | {to_text(parameters.get("dataPropertyName", "data")): text}
            return [{"json": json, "binary": {} if is_file else item.binary}]

        return await turn.for_each_item(one)


def _bytes(key: str, parameters: JsonObject, node: Node) -> bytes:
    text = parameters.get(key) if key in node.parameters else ""
    if not isinstance(text, str):
        raise StepFailed(f"its {key} has to be a text")
    return text.encode(errors="replace")
