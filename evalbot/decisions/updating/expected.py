"""New expected values for the exact checks that fail: `equals`, and a call's `with`."""

import re
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from evalbot.checks.kind import Need
from evalbot.decisions.cases import Change, Rename, Set, id_of
from evalbot.decisions.updating.fixtures import differences
from evalbot.decisions.updating.seen import LeftAlone, Seen
from evalbot.engine.sample import Sample
from evalbot.plan.unread_answers import answers_read
from evalbot.results import CheckResult
from evalbot.spec.checks import Check
from evalbot.spec.datasets.references import FROM, has_references, keys_of
from evalbot.spec.evals import Case
from evalbot.spec.project import Project
from evalbot.values import Json, JsonObject, KeyPath, dig, includes, leaves, same, to_json

# A check, as its eval's key and its index there.
CheckId = tuple[str, int | None]
# As `written_cases` gives them.
Cases = Mapping[str | None, JsonObject]

_NOT_EXACT = "only `equals` and a call's `with` are updated"


@dataclass(frozen=True)
class Write:
    """One edit to a check, or to the `expected` that it reads."""

    # None for the eval's own keys.
    case: str | None
    step: Set | Rename


async def writes_for(
    seen: Seen, failed: CheckResult, cases: Cases, again: Callable[[], Awaitable[Sample]]
) -> list[Write]:
    """What makes a check pass, or raises `LeftAlone`. `again` gives a second sample."""
    case = seen.eval
    if failed.index is None or failed.index >= len(case.spec.expect):
        raise LeftAlone(_NOT_EXACT)
    check = case.spec.expect[failed.index]
    key = "equals" if check.kind == "equals" else "with"
    new, renames = _new_value(check, failed, case)
    second = next((r for r in (await again()).checks if r.index == failed.index), None)
    if not (second and _gives(new, check, second, case)):
        raise LeftAlone("it differs from one replay to the next; check a part that does not")
    old = check.given[key]
    seen.require_harmless(old, new, re.split(r"\W+", (check.path or "").strip('"'))[-1])
    owner, at = written_at(case, failed.index)
    written = dig(cases[owner], *at, key)
    writes = [Write(owner, Rename((*at, key, name), to)) for name, to in renames.items()]
    if renames:
        old, written = ({renames.get(k, k): v for k, v in each.items()} for each in (old, written))
    for place, value in differences(old, new):
        writes.append(_write(case, owner, (*at, key), written, place, value))
    return writes


def written_at(case: Case, index: int) -> tuple[str | None, KeyPath]:
    """The case that holds a check, if one does, and its place there."""
    if place := case.spec.expect[index].place_in_turn:
        return case.case_id if case.has_own_turns else None, place
    if case.case_id is not None and index >= case.shared_checks:
        return case.case_id, ("expect", index - case.shared_checks)
    return None, ("expect", index)


def _write(
    case: Case, owner: str | None, at: KeyPath, written: Json, place: KeyPath, value: Json
) -> Write:
    for depth in range(len(place) + 1):
        if isinstance(path := dig(written, *place[:depth], FROM), str):
            keys = _typed(keys_of(path), case.spec.expected)
            if keys[0] != "expected":
                raise LeftAlone(f"it reads `{path}`, which the step is given too")
            return Write(case.case_id, Set((*keys, *place[depth:]), value))
    if has_references(dig(written, *place)):
        raise LeftAlone(f"the value has another shape now, and parts of it are read with `{FROM}`")
    if has_references(value):
        raise LeftAlone(f"the new value has a key `{FROM}`")
    return Write(owner, Set((*at, *place), value))


def _typed(keys: list[str], expected: Json) -> KeyPath:
    """With the indexes of lists as numbers."""
    place: list[str | int] = []
    for key in keys:
        place.append(int(key) if isinstance(dig({"expected": expected}, *place), list) else key)
    return tuple(place)


def _gives(value: Json, check: Check, result: CheckResult, case: Case) -> bool:
    try:
        return result.outcome == "failed" and same(value, _new_value(check, result, case)[0])
    except LeftAlone:
        return False


def _new_value(check: Check, result: CheckResult, case: Case) -> tuple[Json, dict[str, str]]:
    """With the arguments that were renamed."""
    if check.negated:
        raise LeftAlone("a check with `not` is never updated")
    if check.kind == "equals":
        if result.actual is None:
            raise LeftAlone(result.message or "the step gives nothing there")
        return result.actual, {}
    if check.kind != "called":
        raise LeftAlone(_NOT_EXACT)
    calls = [call["args"] for call in result.actual]
    wanted, times = check.given.get("with"), check.given.get("times")
    if not (wanted and calls) or times == 0 or any(includes(args, wanted) for args in calls):
        raise LeftAlone(f"{result.message}; whether and how often a tool is called is not updated")
    # A call that another check asks for is not the one that this check meant.
    others = [c.given.get("with") for c in case.spec.expect if c.kind == "called"]
    free = [args for args in calls if not any(w and includes(args, w) for w in others)]
    closest = max((_likeness(wanted, args) for args in free), default=0)
    found = [_arguments(wanted, args) for args in free if _likeness(wanted, args) == closest]
    if not found or any(not same(found[0][0], other) for other, _ in found):
        raise LeftAlone("it is not clear which of the calls it means")
    if times is not None and times != sum(includes(args, found[0][0]) for args in calls):
        raise LeftAlone(f"{result.message}; whether and how often a tool is called is not updated")
    return found[0]


def _likeness(wanted: JsonObject, args: Json) -> int:
    return sum(same(dig(args, *place, default=...), value) for place, value in leaves(wanted))


def _arguments(wanted: JsonObject, args: Json) -> tuple[JsonObject, dict[str, str]]:
    renames = {}
    for name in wanted if isinstance(args, dict) else ():
        moved = [k for k, value in args.items() if k not in wanted and same(value, wanted[name])]
        if name not in args and len(moved) == 1:
            renames[name] = moved[0]
    return _as_called({renames.get(k, k): v for k, v in wanted.items()}, args), renames


def _as_called(wanted: Json, args: Json) -> Json:
    """The same keys, so that the check asks for as much as before."""
    if not (isinstance(wanted, dict) and isinstance(args, dict)):
        if args is None or args == {}:
            raise LeftAlone("the call has no value there")
        return args
    if lost := [name for name in wanted if name not in args]:
        raise LeftAlone(f"the call no longer has `{lost[0]}`, and a check is never loosened")
    return {
        name: value if same(value, args[name]) else _as_called(value, args[name])
        for name, value in wanted.items()
    }


def as_change(writes: Iterable[Write]) -> Change:
    by_case: dict[str | None, list[Set | Rename]] = {}
    for write in writes:
        if write.step not in by_case.setdefault(write.case, []):
            by_case[write.case].append(write.step)
    return lambda case: by_case.get(id_of(case), ())


def drop_disputed(
    wanted: dict[CheckId, list[Write]], project: Project, written: Mapping[str, Cases]
) -> dict[CheckId, str]:
    """Takes out the edits to a value that another check reads, and does not want changed so.

    Returns why. `written` has the cases of every eval that could be such a reader.
    """
    sharing: dict[object, list[Case]] = {}
    for case in (e for e in project.evals.values() if e.id in written):
        sharing.setdefault(case.id, []).append(case)
        if case.case_at:
            sharing.setdefault((case.case_at[0], case.case_id), []).append(case)
    disputed: dict[CheckId, str] = {}
    for check_id, writes in wanted.items():
        case = project.evals[check_id[0]]
        for write in writes:
            group = (case.case_at[0], write.case) if case.case_at and write.case else None
            for other, index in _readers(write, sharing[group or case.id], written):
                if write not in wanted.get((other.key, index), ()):
                    name = other.spec.expect[index].label
                    disputed[check_id] = f"the value is shared with `{name}` of `{other.key}`"
                    break
    for check_id in disputed:
        del wanted[check_id]
    return disputed and disputed | drop_disputed(wanted, project, written)


def _readers(
    write: Write, evals: Sequence[Case], written: Mapping[str, Cases]
) -> Iterator[tuple[Case, int]]:
    place = write.step.place
    for other in evals:
        for index, check in enumerate(other.spec.expect):
            owner, at = written_at(other, index)
            if place[0] == "expected":
                if _reads(dig(written[other.id][owner], *at), check, place):
                    yield other, index
            elif (owner, at) == (write.case, place[: len(at)]):
                yield other, index


def _reads(written: Json, check: Check, place: KeyPath) -> bool:
    wanted = [str(key) for key in place]
    for inner, path in leaves(written):
        if inner[-1:] == (FROM,) and all(map(str.__eq__, keys_of(path), wanted)):
            return True
    if not check.needs & {Need.MODEL, Need.SANDBOX}:
        return False
    names = answers_read(to_json(check.rule.value).replace('\\"', '"').replace("\\n", " "))
    return bool(names) and (None in names or not wanted[1:] or wanted[1] in names)
