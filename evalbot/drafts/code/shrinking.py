"""Takes out of fixtures whatever no mutant needs."""

import itertools
import json
from collections.abc import Iterable, Iterator, Sequence

from evalbot.drafts.code.bench import Bench, FixtureTrial
from evalbot.drafts.code.fixtures import (
    ABSENT,
    Data,
    contents,
    differences,
    field_of,
    get,
    name_of,
    put,
)
from evalbot.drafts.code.vocabulary import Vocabulary
from evalbot.drafts.fullness import is_blank
from evalbot.values import Json, KeyPath, same, walk

LONGEST_SAMPLE = 24
SHORT_TEXT = 60
CUTS_AT_ONCE = 32
# Of the fields that the step only passes on, this many stay to show that it does.
PASSED_ON = 2


def sampled(value: Json) -> Json:
    """Long lists are thinned out evenly."""
    if isinstance(value, dict):
        return {key: sampled(item) for key, item in value.items()}
    if isinstance(value, list):
        return [sampled(item) for item in value[:: len(value) // (LONGEST_SAMPLE + 1) + 1]]
    return value


def does_something(trial: FixtureTrial) -> bool:
    return not is_blank(json.loads(trial.conduct))


async def shrunk(bench: Bench, trial: FixtureTrial, model: Data | None) -> FixtureTrial:
    """As like `model` as it can be, and elsewhere as small, while it kills the same mutants."""
    cuts = _cuts(trial.data, model)
    while batch := list(itertools.islice(cuts, CUTS_AT_ONCE)):
        for smaller in await bench.successes(batch, trial.kills):
            if _serves_as_well(smaller, trial) and (model or does_something(smaller)):
                trial, cuts = smaller, _cuts(smaller.data, model)
                break
    return trial


def _serves_as_well(smaller: FixtureTrial, trial: FixtureTrial) -> bool:
    is_alike = smaller.kills == trial.kills and smaller.is_refused == trial.is_refused
    return is_alike and smaller.nonsense <= trial.nonsense


def _cuts(data: Data, model: Data | None) -> Iterator[Data]:
    if model:
        yield from (put(data, path, value) for path, value in differences(data, model))
    stubs = [(("stubs", tool), answers) for tool, answers in data["stubs"].items()]
    for path, value in [*contents(data), *stubs]:
        if model and any(_shares(data, model, path[:n]) for n in range(1, len(path) + 1)):
            continue
        if isinstance(value, list):
            shorter = (rest for rest in _without_a_part(value) if rest or path[0] != "stubs")
            yield from (put(data, path, rest) for rest in shorter)
        elif isinstance(value, str) and len(value) > SHORT_TEXT:
            gap = "\n" if "\n" in value.strip() else " "
            yield from (
                put(data, path, gap.join(r)) for r in _without_a_part(value.split(gap)) if r
            )


def _shares(data: Data, model: Data, path: KeyPath) -> bool:
    """What a case shares with the others is written once. A list is shared whole, or not at all."""
    return all(isinstance(key, str) for key in path) and same(get(data, path), get(model, path))


def _without_a_part(items: list[Json]) -> Iterator[list[Json]]:
    size = len(items)
    while size:
        starts = reversed(range(0, len(items), size))
        yield from (items[:start] + items[start + size :] for start in starts)
        size //= 2


async def without_idle_fields(
    bench: Bench, trials: Sequence[FixtureTrial], vocabulary: Vocabulary, keep_mentioned: bool
) -> list[FixtureTrial]:
    """A field goes from all entries of all fixtures or from none, so that they stay alike."""
    fields = dict.fromkeys(field for trial in trials for field in _fields(trial.data))
    unnamed = [field for field in fields if not vocabulary.mentions(name_of(field))]
    trials = await _without_fields(bench, list(trials), unnamed, same_conduct=True)
    if keep_mentioned:
        return trials
    trials = await _without_fields(bench, trials, list(fields), same_conduct=True)
    left = {field for trial in trials for field in _fields(trial.data)}
    passed_on = [field for field in unnamed if field in left][PASSED_ON:]
    return await _without_fields(bench, trials, passed_on, same_conduct=False)


def _fields(data: Data) -> Iterator[KeyPath]:
    yield from (("stubs", tool) for tool in data["stubs"])
    for path, _ in contents(data):
        is_whole = path == ("trigger",) or len(path) == {"steps": 3, "stubs": 4}.get(str(path[0]))
        if isinstance(path[-1], str) and not is_whole:
            yield field_of(path)


async def _without_fields(
    bench: Bench, trials: list[FixtureTrial], fields: list[KeyPath], same_conduct: bool
) -> list[FixtureTrial]:
    """Drops them all if it can, and else each half in the same way."""
    requests = [(_dropping(trial.data, fields), trial.kills) for trial in trials]
    if all(same(data, trial.data) for (data, _), trial in zip(requests, trials, strict=True)):
        return trials
    kept = [
        new
        for new, old in zip(await bench.trials(requests), trials, strict=True)
        if new and _serves_as_well(new, old) and does_something(new) == does_something(old)
        if new.conduct == old.conduct or not same_conduct
    ]
    if len(kept) == len(trials):
        return kept
    half = len(fields) // 2
    for part in (fields[:half], fields[half:]) if half else ():
        trials = await _without_fields(bench, trials, part, same_conduct)
    return trials


def _dropping(data: Data, fields: Iterable[KeyPath]) -> Data:
    unwanted = set(fields)
    for path, _ in list(walk(data)):
        if field_of(path) in unwanted and get(data, path) is not ABSENT:
            data = put(data, path, ABSENT)
    return data
