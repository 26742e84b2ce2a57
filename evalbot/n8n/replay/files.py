"""Turns items into files of text, and such files into items."""

import base64
import copy
import csv
import io
import json
from collections.abc import Iterator

from evalbot.encoding import MARK, BadEncoding, decode
from evalbot.errors import CannotEvaluate, StepFailed
from evalbot.json_text import parse_json
from evalbot.n8n.binary import content_of, from_base64, new_file
from evalbot.n8n.nodes.files import ENCODINGS
from evalbot.n8n.replay.items import Item
from evalbot.n8n.replay.jobs import NodeRun
from evalbot.values import Json, JsonObject, dig, leaves, to_text

_JSON = "application/json"
_ABSENT = object()


async def convert(turn: NodeRun) -> list[JsonObject]:
    node, items = turn.node, turn.batch.items
    operation = node.get("operation", default="csv")

    def holding(file: JsonObject, parameters: JsonObject) -> JsonObject:
        named = {"fileName": ".".join(filter(None, ["file", file.get("fileExtension")]))}
        return {"json": {}, "binary": {_file_key(parameters): named | file}}

    async def one(index: int, parameters: JsonObject) -> list[JsonObject]:
        options, name = _options(parameters), to_text(parameters.get("sourceProperty", ""))
        value = _field(items[index].json, name) if name else items[index].json
        if operation == "toBinary" and (node.version > 1 or options.get("dataIsBase64", True)):
            if not isinstance(value, str):
                raise StepFailed(f"the field `{name}` is no text in Base64")
            file = new_file(from_base64(value), options.get("fileName"), options.get("mimeType"))
        elif operation == "toText":
            named = {"fileName": options.get("fileName") or "file.txt", "mimeType": "text/plain"}
            file = _text_file(value, options | named)
        else:
            file = _text_file(value, options)
        return [holding(file, parameters)]

    if operation not in ("csv", "toJson") or node.get("mode") == "each":
        return await turn.for_each_item(one)
    parameters, rows = await turn.parameters(), [item.json for item in items]
    file = (_csv_file if operation == "csv" else _text_file)(rows, _options(parameters))
    return [holding(file, parameters) | {"from": list(items)}]


async def extract(turn: NodeRun) -> list[JsonObject]:
    operation = turn.node.get("operation", default="csv")

    async def one(index: int, parameters: JsonObject) -> list[JsonObject]:
        item, key = turn.batch.items[index], _file_key(parameters)
        if operation != "csv":
            return [_extracted(item, operation, parameters)] if key in item.binary else []
        if key not in item.binary:
            raise StepFailed(f"item {index} has no file `{key}`")
        return [{"json": row} for row in _rows(content_of(item.binary[key]), _options(parameters))]

    return await turn.for_each_item(one)


def _options(parameters: JsonObject) -> JsonObject:
    return parameters["options"] if isinstance(parameters.get("options"), dict) else {}


def _file_key(parameters: JsonObject) -> str:
    return to_text(parameters.get("binaryPropertyName", "data"))


def _field(item: JsonObject, name: str) -> Json:
    keys = name.replace("[", ".").replace("]", "").split(".")
    value: Json = item
    for key in [name] if name in item else keys:
        is_index = isinstance(value, list) and key.isdecimal()
        value = dig(value, int(key) if is_index else key, default=_ABSENT)
    if value is _ABSENT:
        raise StepFailed(f"the item has no field `{name}`")
    return value


def _text_file(value: Json, options: JsonObject) -> JsonObject:
    mime_type = options.get("mimeType")
    if value is None or isinstance(value, dict | list):
        layout: JsonObject = {"indent": 2} if options.get("format") else {"separators": (",", ":")}
        value, mime_type = json.dumps(value, ensure_ascii=False, **layout), _JSON
    encoding = ENCODINGS[options.get("encoding", "utf8")]
    mark = MARK if options.get("addBOM") and encoding.startswith("utf") else ""
    content = (mark + to_text(value)).encode(encoding, "replace")
    return new_file(content, options.get("fileName"), mime_type)


def _csv_file(items: list[JsonObject], options: JsonObject) -> JsonObject:
    """Nested fields get columns of their own."""
    rows = [
        {".".join(map(str, path)): v for path, v in leaves(item) if not isinstance(v, dict | list)}
        for item in items
    ]
    names = list(dict.fromkeys(name for row in rows for name in row))
    table: list[list[Json]] = [names] if options.get("headerRow", True) else []
    table += [[row.get(name) for name in names] for row in rows]
    delimiter = options.get("delimiter") or ","
    lines = (delimiter.join(_cell(value, delimiter) for value in row) for row in table)
    return new_file((MARK + "\n".join(lines)).encode(), options.get("fileName", "File.csv"))


def _cell(value: Json, delimiter: str) -> str:
    if value is None or isinstance(value, bool):
        return "" if value is None else str(value).upper()
    text = to_text(value)
    # A spreadsheet would take a file that starts with ID for another format.
    is_quoted = text == "ID" or any(mark in text for mark in (delimiter[0], "\n", '"'))
    return '"' + text.replace('"', '""') + '"' if is_quoted else text


def _extracted(item: Item, operation: str, parameters: JsonObject) -> JsonObject:
    options, key = _options(parameters), _file_key(parameters)
    content = content_of(item.binary[key])
    value: Json = base64.b64encode(content).decode()
    if operation != "binaryToPropery":
        value = _text(content, options)
    if operation == "fromJson":
        try:
            value = parse_json(value or "{}")
        except ValueError:
            raise StepFailed(f"the file `{key}` is not JSON") from None
    kept = options.get("keepSource")
    holder = json = copy.deepcopy(item.json) if kept in ("json", "both") else {}
    *path, last = to_text(parameters.get("destinationKey", "data")).split(".")
    for name in path:
        if not isinstance(holder.get(name), dict):
            holder[name] = {}
        holder = holder[name]
    holder[last] = value
    others = {name: file for name, file in item.binary.items() if name != key}
    return {"json": json, "binary": item.binary if kept in ("binary", "both") else others}


def _text(content: bytes, options: JsonObject) -> str:
    if "encoding" in options:
        text = content.decode(ENCODINGS[options["encoding"]], "replace")
    else:
        try:
            decoded = decode(content)
        except BadEncoding:
            raise CannotEvaluate("evalbot cannot tell the file's encoding: set it") from None
        text = decoded.mark + decoded.text
    return text.removeprefix(MARK) if options.get("stripBOM", True) else text


def _rows(content: bytes, options: JsonObject) -> Iterator[JsonObject]:
    text = content.decode(ENCODINGS[options.get("encoding", "utf8")], "replace")
    text = text.removeprefix(MARK) if options.get("enableBOM") else text
    if len(delimiter := options.get("delimiter") or ",") > 1:
        raise CannotEvaluate(f"evalbot lacks delimiters of several characters, as `{delimiter}` is")
    lines = io.StringIO(text, newline="").readlines()[max(options.get("fromLine", 1) - 1, 0) :]
    try:
        table = [row or [""] for row in csv.reader(lines, delimiter=delimiter, strict=True)]
    except csv.Error as error:
        raise StepFailed(f"the file is not CSV: {error}") from None
    has_header = options.get("headerRow", True)
    most = options.get("maxRowCount", -1)
    for row in (table[1:] if has_header else table)[: most if most > 0 else None]:
        if len(row) != len(table[0]):
            raise StepFailed(f"a row has {len(row)} cells, and the first has {len(table[0])}")
        cells = dict(zip(table[0] if has_header else map(str, range(len(row))), row, strict=True))
        if not options.get("includeEmptyCells"):
            cells = {name: cell for name, cell in cells.items() if cell}
        elif not has_header:
            yield {"row": row}
            continue
        yield cells if has_header else {"row": cells}
