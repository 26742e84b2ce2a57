"""Chooses few fixtures that between them tell apart every mutant that any could."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from evalbot.drafts.code.bench import Bench, FixtureTrial
from evalbot.drafts.code.fixtures import Data, differences, get, put
from evalbot.drafts.code.variations import LONGEST_LIST
from evalbot.values import to_json

MOST_BLENDS = 300


async def cover(
    bench: Bench, first: FixtureTrial, found: Sequence[FixtureTrial]
) -> list[FixtureTrial]:
    """`first` leads. In the result, `kills` are the mutants that each one is there for."""
    pool = await bench.successes([trial.data for trial in found], bench.everyone) or list(found)
    chosen = [first]
    alive = frozenset().union(*(trial.kills for trial in pool)) - first.kills
    while alive:
        best = max(pool, key=lambda trial: _merit(trial, alive))
        best = await _enriched(bench, best, pool, alive)
        chosen.append(best)
        alive -= best.kills
    for trial in chosen[:0:-1]:
        if trial.kills <= frozenset().union(*(t.kills for t in chosen if t is not trial)):
            chosen.remove(trial)
    return [
        replace(trial, kills=trial.kills.difference(*(t.kills for t in chosen[:index])))
        for index, trial in enumerate(chosen)
    ]


def _merit(trial: FixtureTrial, alive: frozenset[int]) -> tuple[int, int]:
    return len(trial.kills & alive), -len(to_json(trial.data))


async def _enriched(
    bench: Bench, best: FixtureTrial, pool: list[FixtureTrial], alive: frozenset[int]
) -> FixtureTrial:
    """Takes fields and entries from the others for as long as that kills more."""
    while donors := [trial for trial in pool if trial.kills & (alive - best.kills)]:
        blends = {to_json(b): b for donor in donors for b in _blends(best.data, donor.data)}
        trials = await bench.successes(list(blends.values())[:MOST_BLENDS], alive)
        sensible = (trial for trial in trials if trial.nonsense <= best.nonsense)
        better = max([best, *sensible], key=lambda trial: _merit(trial, alive))
        if len(better.kills & alive) == len(best.kills & alive):
            break
        best = better
    return await bench.in_full(best)


def _blends(data: Data, donor: Data) -> Iterator[Data]:
    for path, theirs in differences(data, donor):
        yield put(data, path, theirs)
        ours = get(data, path)
        is_list = isinstance(ours, list) and isinstance(theirs, list) and path[0] != "stubs"
        if is_list and len(ours) < LONGEST_LIST:
            for entry in (entry for entry in theirs if entry not in ours):
                yield from (put(data, path, [*ours, entry]), put(data, path, [entry, *ours]))
