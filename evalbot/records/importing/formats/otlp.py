"""Traces: OTLP JSON export requests, or single spans, also as Python's SDK prints them."""

import contextlib
import functools
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from evalbot.records.importing.formats.source import Source, SourceItem
from evalbot.records.importing.traces.mapping import run_of
from evalbot.records.importing.traces.span import Span
from evalbot.results.recorded import UNDATED, RecordedRun
from evalbot.values import Json, JsonObject, dig


def recognises(value: Json) -> bool:
    keys = {"resourceSpans", "resource_spans", "spanId", "span_id"}
    return isinstance(value, dict) and (not keys.isdisjoint(value) or _is_from_to_json(value))


def _is_from_to_json(value: JsonObject) -> bool:
    """The form of `span.to_json()`, which the console exporter prints."""
    return dig(value, "context", "span_id") is not None


def read(items: list[SourceItem], source: Source) -> Iterator[tuple[int, RecordedRun]]:
    traces: dict[str, dict[str, Span]] = {}
    damaged: set[str] = set()
    for line, value in items:
        raw_spans = []
        with _refusing(source, line, "the export"):
            if not (raw_spans := _raw_spans(value)):
                source.refuse(line, "the export holds no spans")
        for raw in raw_spans:
            trace, span = str(_field(raw, "trace", "id")), None
            with _refusing(source, line, f"a span of trace {trace}"):
                span = _span(raw, line)
                traces.setdefault(trace, {})[span.id] = span
            if span is None:
                damaged.add(trace)
    for trace, spans in traces.items():
        line = min(span.line for span in spans.values())
        with _refusing(source, line, f"trace {trace}"):
            if trace not in damaged and (run := run_of(list(spans.values()), source)):
                yield line, run


@contextlib.contextmanager
def _refusing(source: Source, line: int, what: str) -> Iterator[None]:
    try:
        yield
    except (TypeError, AttributeError):
        # Python's own words would say nothing about the file.
        source.refuse(line, f"{what} is malformed: a value has the wrong type")
    except (KeyError, ValueError, OverflowError) as error:
        cause = f"`{error.args[0]}` is missing" if isinstance(error, KeyError) else error
        source.refuse(line, f"{what} is malformed: {cause}")


def _field(raw: JsonObject, *words: str) -> Json:
    camel, snake = _spellings(words)
    return raw.get(camel, raw.get(snake))


@functools.cache
def _spellings(words: tuple[str, ...]) -> tuple[str, str]:
    """OTLP's camelCase, and the snake_case that some exporters write."""
    return words[0] + "".join(map(str.title, words[1:])), "_".join(words)


def _raw_spans(value: JsonObject) -> list[JsonObject]:
    if _field(value, "span", "id"):
        return [value]
    if _is_from_to_json(value):
        ids = value["context"] | {"parent_span_id": value.get("parent_id")}
        return [value | {key: str(text or "").removeprefix("0x") for key, text in ids.items()}]
    spans: list[JsonObject] = []
    for resource in _field(value, "resource", "spans") or []:
        for scope in _field(resource, "scope", "spans") or []:
            spans += map(dict, scope.get("spans", []))
    return spans


def _span(raw: JsonObject, line: int) -> Span:
    trace, span_id = _field(raw, "trace", "id"), _field(raw, "span", "id")
    if not trace or not span_id:
        raise KeyError("spanId" if trace else "traceId")
    start, end = _nanoseconds(raw, "start"), _nanoseconds(raw, "end")
    status, attributes = raw.get("status") or {}, raw.get("attributes") or {}
    failed = status.get("code", status.get("status_code")) in (2, "STATUS_CODE_ERROR", "ERROR")
    return Span(
        line,
        str(trace),
        str(span_id),
        str(_field(raw, "parent", "span", "id") or "") or None,
        str(raw["name"]),
        start,
        end,
        attributes if isinstance(attributes, dict) else _mapping(attributes),
        str(status.get("message") or status.get("description") or "it failed") if failed else None,
    )


def _nanoseconds(raw: JsonObject, edge: str) -> int:
    given = _field(raw, edge, "time", "unix", "nano") or raw[f"{edge}_time"]
    try:
        if ":" not in str(given):
            return int(given)
        time = datetime.fromisoformat(given)
    except (TypeError, ValueError):
        raise ValueError(f"its {edge} time is not a number of nanoseconds, nor ISO 8601") from None
    return 1000 * ((time.replace(tzinfo=time.tzinfo or UTC) - UNDATED) // timedelta(microseconds=1))


def _mapping(pairs: list[JsonObject]) -> JsonObject:
    return {str(pair["key"]): _any_value(pair.get("value") or {}) for pair in pairs}


def _any_value(value: JsonObject) -> Json:
    if value.keys() == {"stringValue"}:
        return value["stringValue"]
    if (number := _field(value, "int", "value")) is not None:
        return int(number)
    if (array := _field(value, "array", "value")) is not None:
        return [_any_value(item) for item in array.get("values", [])]
    if (mapping := _field(value, "kvlist", "value")) is not None:
        return _mapping(mapping.get("values", []))
    return next(iter(value.values()), None)
