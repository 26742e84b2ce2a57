"""What a replay did, as far as a check could see it and another replay would repeat it."""

from collections.abc import Collection, Iterator

from evalbot.engine.sample import Sample
from evalbot.values import Json, JsonObject, same


def conduct_of(sample: Sample) -> JsonObject:
    # The `$` keeps these apart from the step's own field names.
    calls = [[call.tool, call.args] for call in sample.calls]
    return {"$output": sample.output, "$calls": calls, "$failure": sample.reason}


def varying_fields(one: Json, other: Json, name: str = "") -> Iterator[str]:
    """The names of the innermost fields in which two replays of the same thing differ."""
    if isinstance(one, dict) and isinstance(other, dict) and one.keys() == other.keys():
        for key, item in one.items():
            yield from varying_fields(item, other[key], key)
    elif isinstance(one, list) and isinstance(other, list) and len(one) == len(other):
        for item, its_peer in zip(one, other, strict=True):
            yield from varying_fields(item, its_peer, name)
    elif not same(one, other):
        yield name


def without(value: Json, fields: Collection[str]) -> Json:
    if isinstance(value, dict):
        return {key: without(item, fields) for key, item in value.items() if key not in fields}
    return [without(item, fields) for item in value] if isinstance(value, list) else value
