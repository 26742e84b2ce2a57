"""What the parameters of an HTTP Request node mean, before its version 3 and since."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from evalbot.matching.requests import fields_in, gathered
from evalbot.n8n.node import Node, entries
from evalbot.n8n.replay.http import MOST_REDIRECTS, Request, file_in, json_of, put
from evalbot.n8n.replay.items import Item
from evalbot.values import Json, JsonObject, dig, to_text

_WITH_A_BODY = ("POST", "PUT", "PATCH")


@dataclass(frozen=True)
class Reading:
    """How a response becomes items."""

    # `autodetect`, `json`, `text` or `file`.
    form: str
    # Where a text or a file is put.
    field: str
    is_full: bool
    takes_any_status: bool
    splits_lists: bool


def reading_of(node: Node, parameters: JsonObject) -> Reading:
    if node.version < 3:
        form = to_text(parameters.get("responseFormat", "json")).replace("string", "text")
        keys = "fullResponse", "ignoreResponseCode", "splitIntoItems"
        switches = (bool(dig(parameters, "options", key)) for key in keys)
        return Reading(form, to_text(parameters.get("dataPropertyName", "data")), *switches)
    options = dig(parameters, "options", "response", "response")
    return Reading(
        to_text(dig(options, "responseFormat") or "autodetect"),
        to_text(dig(options, "outputPropertyName") or "data"),
        is_full=bool(dig(options, "fullResponse")),
        takes_any_status=bool(dig(options, "neverError")),
        splits_lists=True,
    )


def request_of(node: Node, parameters: JsonObject, item: Item) -> Request:
    given = _Given(node, parameters, item)
    return given.old_request() if node.version < 3 else given.request()


@dataclass(frozen=True)
class _Given:
    node: Node
    parameters: JsonObject
    item: Item

    def get(self, *path: str, default: Json = None) -> Json:
        return dig(self.parameters, *path, default=default)

    def json(self, key: str) -> Json:
        return json_of(self.get(key, default=""), key)

    def rows(self, *path: str) -> Iterator[tuple[str, Json]]:
        """A value that the file leaves out is empty. One whose expression has none is not sent."""
        written = entries(self.node.parameters, *path)
        for index, row in enumerate(entries(self.parameters, *path)):
            name = to_text(row.get("name", ""))
            if row.get("parameterType") == "formBinaryData":
                if field := row.get("inputDataFieldName"):
                    yield name, file_in(self.item, field)
            elif name and ("value" in row or dig(written, index, "value") is None):
                yield name, row.get("value", "")

    def fields(self, part: str) -> JsonObject:
        """Of the query or the headers."""
        if not self.get(f"send{part}"):
            return {}
        if self.get(f"specify{part}") == "json":
            fields = self.json(f"json{part}")
            return fields if isinstance(fields, dict) else {}
        rows = self.rows("queryParameters" if part == "Query" else "headerParameters", "parameters")
        return gathered(list(rows)) if self.node.version >= 4.3 else dict(rows)

    def request(self) -> Request:
        redirect = self.get("options", "redirect", "redirect")
        follows = dig(redirect, "followRedirects", default=self.node.version >= 4)
        most = dig(redirect, "maxRedirects")
        request = Request(
            to_text(self.get("method", default="GET")).upper(),
            self.get("url", default=""),
            self.fields("Query"),
            self.fields("Headers"),
            lists=self.get("options", "queryParameterArrays", default="brackets"),
            redirects=(most if isinstance(most, int) else MOST_REDIRECTS) if follows else 0,
        )
        return self._with_body(request) if self.get("sendBody") else request

    def _with_body(self, request: Request) -> Request:
        kind, way = self.get("contentType", default="json"), self.get("specifyBody")
        takes_any = request.method in (*_WITH_A_BODY, "GET")
        if kind == "raw":
            headers = request.headers | {"content-type": self.get("rawContentType", default="")}
            return replace(request, headers=headers, body=self.get("body") if takes_any else None)
        if kind == "binaryData":
            name = self.get("inputDataFieldName", default="")
            return replace(request, body=file_in(self.item, name) if takes_any else None)
        rows = self.rows("bodyParameters", "parameters")
        body: Json = {}
        if kind == "json" and way == "json":
            body = self.json("jsonBody")
        elif kind == "form-urlencoded" and way == "string":
            body = fields_in(to_text(self.get("body", default="")))
        elif kind == "json" and self.node.version >= 4:
            for name, value in rows:
                put(body, name, value)
        else:
            repeats = self.node.version >= (4.2 if kind == "multipart-form-data" else 4.3)
            body = gathered(list(rows)) if repeats else dict(rows)
        return _encoded_as(kind if takes_any else "json", replace(request, body=body))

    def old_request(self) -> Request:
        method = to_text(self.get("requestMethod", default="GET")).upper()
        kind = self.get("options", "bodyContentType", default="json")
        query, headers, body = (self._old_part(name, kind) for name in ("query", "header", "body"))
        headers = headers if isinstance(headers, dict) else {}
        if mime_type := self.get("options", "bodyContentCustomMimeType"):
            headers["content-type"] = mime_type
        if self.get("jsonParameters") and self.get("sendBinaryData"):
            body = self._old_files(kind)
        follows = method in ("GET", "HEAD") and self.get("options", "followRedirect") is not False
        request = Request(
            method,
            self.get("url", default=""),
            query,
            headers,
            body,
            lists="repeat" if self.get("options", "useQueryString") else "brackets",
            redirects=MOST_REDIRECTS if follows or self.get("options", "followAllRedirects") else 0,
        )
        return _encoded_as(kind if method in _WITH_A_BODY else "json", request)

    def _old_part(self, part: str, kind: Json) -> Json:
        if not self.get("jsonParameters"):
            rows = list(self.rows(f"{part}ParametersUi", "parameter"))
            return (gathered(rows) if part == "query" else dict(rows)) or None
        written = self.get(f"{part}ParametersJson") or None
        return written if written is None or kind == "raw" else self.json(f"{part}ParametersJson")

    def _old_files(self, kind: Json) -> Json:
        named = to_text(self.get("binaryPropertyName", default="data"))
        if kind == "raw":
            return file_in(self.item, named)
        pairs = (each.strip().rpartition(":") for each in named.split(","))
        return {field or "file": file_in(self.item, name) for field, _, name in pairs}


def _encoded_as(kind: Json, request: Request) -> Request:
    if kind == "multipart-form-data":
        return replace(request, encoding="multipart")
    return replace(request, encoding="form") if kind == "form-urlencoded" else request
