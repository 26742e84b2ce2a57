"""Convert to File and Extract from File, for text."""

from typing import TYPE_CHECKING

from evalbot.n8n.node import Node
from evalbot.n8n.nodes.base import NodeType
from evalbot.n8n.nodes.data import unknown_option
from evalbot.values import JsonObject

if TYPE_CHECKING:
    from evalbot.n8n.replay.jobs import NodeRun

# Python's names for those of n8n.
ENCODINGS = {
    **dict.fromkeys(("utf8", "utf-8"), "utf-8"),
    **dict.fromkeys(("ucs2", "ucs-2", "utf16le"), "utf-16-le"),
    **dict.fromkeys(("latin1", "binary", "iso88591"), "latin-1"),
    **{f"windows{page}": f"cp{page}" for page in range(1250, 1259)},
    "ascii": "ascii",
}
_TEXT_OPTIONS = ("encoding", "stripBOM", "keepSource")
_FILE_OPTIONS = ("encoding", "addBOM", "fileName")


class FileType(NodeType):
    is_fixed_whole = True
    # With the options of each.
    operations: dict[str, tuple[str, ...]]

    def lacks(self, node: Node) -> str | None:
        operation = str(node.get("operation", default="csv"))
        if operation not in self.operations:
            return f"evalbot lacks the operation `{operation}` of `{node.type}`"
        if (encoding := str(node.get("options", "encoding", default="utf8"))) not in ENCODINGS:
            return f"evalbot lacks the encoding `{encoding}`"
        return unknown_option(node, self.operations[operation])


class ConvertToFile(FileType):
    operations = {  # noqa: RUF012
        "csv": ("delimiter", "fileName", "headerRow"),
        "toBinary": (*_FILE_OPTIONS, "mimeType", "dataIsBase64"),
        "toJson": (*_FILE_OPTIONS, "format"),
        "toText": _FILE_OPTIONS,
    }

    async def run(self, turn: "NodeRun") -> list[JsonObject]:
        from evalbot.n8n.replay.files import convert

        return await convert(turn)


class ExtractFromFile(FileType):
    operations = {  # noqa: RUF012
        "csv": (
            *("delimiter", "encoding", "enableBOM", "fromLine"),
            *("headerRow", "includeEmptyCells", "maxRowCount", "rawData", "readAsString"),
        ),
        # n8n spells it so.
        **dict.fromkeys(("binaryToPropery", "fromJson", "text", "xml"), _TEXT_OPTIONS),
    }

    async def run(self, turn: "NodeRun") -> list[JsonObject]:
        from evalbot.n8n.replay.files import extract

        return await extract(turn)
