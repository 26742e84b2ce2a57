"""The checks that hold on one replay, each small enough to read."""

from collections.abc import Collection, Iterable, Iterator

from evalbot.checks.paths import value_at
from evalbot.engine.sample import CheckKey, Sample
from evalbot.mutation.conduct import without
from evalbot.results import ToolCall
from evalbot.spec.checks import path_key
from evalbot.values import Json, JsonObject, same, to_json, walk

# A value that is longer as JSON is checked part by part.
LONGEST_VALUE = 70
MOST_CALLS_CHECKED = 5


def checks_on(sample: Sample, varying: Collection[str], tools: Iterable[str]) -> list[JsonObject]:
    """`tools` are those that the step could have called."""
    checks = [] if "$output" in varying else list(_on_value("", sample.output, varying))
    for tool in dict.fromkeys([*(call.tool for call in sample.calls), *tools]):
        checks += _on_calls(tool, [call for call in sample.calls if call.tool == tool], varying)
    return checks


def checks_on_keys(sample: Sample, varying: Collection[str]) -> list[JsonObject]:
    """A last resort against a field that appears, since any new field breaks them."""
    return [
        {
            "path": f"sort(keys({'.'.join(path_key(str(k)) for k in path) or '@'}))",
            "equals": sorted(v),
        }
        for path, v in walk(sample.output)
        if isinstance(v, dict) and all(isinstance(k, str) and k not in varying for k in path)
    ]


def _on_value(path: str, value: Json, varying: Collection[str]) -> Iterator[JsonObject]:
    is_steady = same(value, without(value, varying))
    is_small = is_steady and len(to_json(value)) <= LONGEST_VALUE
    if isinstance(value, dict) and value and not (path and is_small):
        for key in (key for key in value if key not in varying):
            yield from _on_value(f"{path}.{path_key(key)}".removeprefix("."), value[key], varying)
    elif isinstance(value, list) and not is_small and all(isinstance(v, dict) for v in value):
        for key in dict.fromkeys(key for entry in value for key in entry if key not in varying):
            column = value_at(f"[*].{path_key(key)}", value)
            if same(column, without(column, varying)):
                yield {"path": f"{path}[*].{path_key(key)}", "equals": column}
        yield {"path": f"length({path or '@'})", "equals": len(value)}
    elif is_steady:
        yield ({"path": path} if path else {}) | {"equals": value}


def _on_calls(tool: str, calls: list[ToolCall], varying: Collection[str]) -> Iterator[JsonObject]:
    if not calls:
        yield {"not_called": tool}
        return
    steady = (without(call.args, varying) for call in calls if isinstance(call.args, dict))
    distinct = list({to_json(args): args for args in steady if args}.values())
    if len(calls) == 1 and distinct:
        yield {"called": tool, "with": distinct[0], "times": 1}
        return
    yield from ({"called": tool, "with": args} for args in distinct[:MOST_CALLS_CHECKED])
    yield {"called": tool, "times": len(calls)}


def fewest(
    checks: list[JsonObject], kept: list[JsonObject], failing: Iterable[set[CheckKey]]
) -> list[JsonObject]:
    """`kept`, and enough others that one fails for each mutant that does not throw."""
    chosen = {place for place, check in enumerate(checks) if check in kept}
    unseen = [places for places in failing if places and places.isdisjoint([None, *chosen])]
    while unseen:
        best = max(range(len(checks)), key=lambda place: sum(place in p for p in unseen))
        chosen.add(best)
        unseen = [places for places in unseen if best not in places]
    return [checks[place] for place in sorted(chosen)] or checks[:1]
