"""An item's files. n8n keeps them beside its `json`; fixtures and outputs have them in it."""

import base64
import mimetypes
import posixpath

from evalbot.errors import CannotEvaluate
from evalbot.values import Json, JsonObject, to_text

KEY = "$binary"

# Without the machine's own table, so that every machine gives the same.
_TYPES = mimetypes.MimeTypes()
_TYPES.add_type("text/markdown", ".md")
_TYPES.add_type("application/xml", ".xml")
_KINDS = {
    "application/json": "json",
    "application/pdf": "pdf",
    "application/javascript": "text",
    "text/html": "html",
}


def new_file(content: bytes, name: str | None = None, mime_type: str | None = None) -> JsonObject:
    """With all that n8n says of one."""
    folder, base = posixpath.split(name or "")
    suffix = posixpath.splitext(base)[1]
    mime_type = mime_type or _TYPES.types_map[True].get(suffix.lower())
    suffix = suffix or (mime_type and _TYPES.guess_extension(mime_type)) or ""
    mime_type = mime_type or "text/plain"
    family = mime_type.partition("/")[0]
    kind = family if family in ("text", "image", "audio", "video") else None
    described = {
        "mimeType": mime_type,
        "fileType": _KINDS.get(mime_type.partition(";")[0], kind),
        "fileExtension": suffix[1:],
        "directory": folder,
        "fileName": base,
        "fileSize": _size(len(content)),
    }
    data = base64.b64encode(content).decode()
    return {"data": data} | {key: value for key, value in described.items() if value}


def _size(size: float) -> str:
    units = ["B", "kB", "MB", "GB"]
    while size >= 1000 and units[1:]:
        size, units = size / 1000, units[1:]
    return f"{float(f'{size:.3g}'):g} {units[0]}"


def from_base64(text: str) -> bytes:
    """As leniently as Node reads it."""
    text = text.partition("=")[0].replace("-", "+").replace("_", "/")
    letters = "".join(c for c in text if c.isascii() and (c.isalnum() or c in "+/"))
    return base64.b64decode(letters[: -1 if len(letters) % 4 == 1 else None] + "==")


def content_of(file: JsonObject) -> bytes:
    if "data" not in file:
        raise CannotEvaluate(
            "the node reads a file's content: give it `text` or `data` in its fixture"
        )
    return from_base64(str(file["data"]))


def with_files(json: JsonObject, files: JsonObject) -> JsonObject:
    """The item as an output shows it. A file in UTF-8 has its `text` in place of `data`."""
    return json | {KEY: {name: _shown(file) for name, file in files.items()}} if files else json


def _shown(file: Json) -> Json:
    if not isinstance(file, dict) or "data" not in file:
        return file
    try:
        text = content_of(file).decode()
    except UnicodeDecodeError:
        return file
    return {"text": text} | {key: value for key, value in file.items() if key != "data"}


def without_files(item: JsonObject) -> tuple[JsonObject, JsonObject]:
    """The `json` and the files of a fixture's item. A `$binary` of another shape is mere data."""
    files = item.get(KEY)
    if not (isinstance(files, dict) and all(isinstance(file, dict) for file in files.values())):
        return item, {}
    json = {key: value for key, value in item.items() if key != KEY}
    return json, {name: _kept(file) for name, file in files.items()}


def _kept(file: JsonObject) -> JsonObject:
    """One that has no content stays as it is described."""
    if not file.keys() & {"text", "data"}:
        return file
    is_text = "text" in file
    content = to_text(file["text"]).encode(errors="replace") if is_text else content_of(file)
    name, mime_type = (to_text(file.get(key) or "") for key in ("fileName", "mimeType"))
    given = {key: value for key, value in file.items() if key not in ("text", "data")}
    return new_file(content, name, mime_type) | given
