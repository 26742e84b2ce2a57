"""JSON text as values, without the NaN and Infinity that Python alone would let pass."""

import json
import math
import re

from evalbot.limits import DEEPEST, TOO_DEEP, is_too_deep
from evalbot.values import Json, JsonObject, to_json

_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text} is not a number that JSON has")
    return number


def _unique(pairs: list[tuple[str, Json]]) -> JsonObject:
    mapping: JsonObject = {}
    for key, value in pairs:
        if key in mapping:
            raise ValueError(f"the key `{key}` is given twice")
        mapping[key] = value
    return mapping


_DECODER = json.JSONDecoder(parse_float=_finite, parse_constant=_finite)
STRICT = json.JSONDecoder(parse_float=_finite, parse_constant=_finite, object_pairs_hook=_unique)


def parse_json(text: str) -> Json:
    """JSON that can be written out again, or a ValueError."""
    try:
        value = _DECODER.decode(text)
        if text.count("[") + text.count("{") > DEEPEST and is_too_deep(value):
            raise ValueError(TOO_DEEP)
        if _SURROGATE.search(text):  # Half an emoji cannot be encoded.
            return json.loads(to_json(value).encode(errors="replace"))
    except RecursionError:
        raise ValueError(TOO_DEEP) from None
    return value


def strict_json(text: str) -> Json:
    """For what people hand in, where a key given twice is a ValueError too."""
    return STRICT.decode(text)
