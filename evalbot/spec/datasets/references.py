"""`{$from: expected.city}`: a value in a check that is read from the case."""

import contextlib
from dataclasses import replace

from evalbot.checks.values import EqualsCell
from evalbot.errors import EvalbotError
from evalbot.spec.check_slips import SOUGHT
from evalbot.spec.checks import KEYS, Check
from evalbot.values import Json, JsonObject

FROM = "$from"


class Unresolved(EvalbotError):
    """The case has nothing at the path, which is the message."""


def keys_of(path: str) -> list[str]:
    return path.replace("[", ".").replace("]", "").split(".")


def has_references(value: Json) -> bool:
    if isinstance(value, dict):
        return FROM in value or any(map(has_references, value.values()))
    return isinstance(value, list) and any(map(has_references, value))


def resolved(check: JsonObject, case: JsonObject, cells: dict[str, str]) -> Check:
    """The check with each `$from` filled in.

    A CSV cell has no type of its own, so it is taken as the check needs it.
    """
    values = {key: _resolved(value, case) for key, value in check.items()}
    for key, value in check.items():
        cell = cells.get(str(value.get(FROM))) if isinstance(value, dict) else None
        if cell is None:
            continue
        if key == "equals":
            typed = Check.of(values)
            return replace(typed, rule=EqualsCell(typed.given, cell))
        wanted = KEYS[key].plain_type if key in KEYS else None
        if wanted is str:
            values[key] = cell
        elif wanted is float:
            with contextlib.suppress(ValueError):
                values[key] = float(cell)
    for key in SOUGHT:
        if has_references(check.get(key)):
            values[key] = _without_last_break(values[key])
    return Check.of(values)


def _without_last_break(sought: Json) -> Json:
    """A case's text that was written as a block ends in one, which is not to be searched for."""
    if isinstance(sought, list):
        return [_without_last_break(part) for part in sought]
    return sought.removesuffix("\n") if isinstance(sought, str) and sought.strip() else sought


def _resolved(value: Json, case: JsonObject) -> Json:
    if isinstance(value, list):
        return [_resolved(item, case) for item in value]
    if not isinstance(value, dict):
        return value
    if FROM not in value:
        return {key: _resolved(item, case) for key, item in value.items()}
    if len(value) > 1 or not isinstance(value[FROM], str):
        raise ValueError(f"`{FROM}` stands alone, and takes a path such as `expected.city`")
    found: Json = case
    for key in keys_of(value[FROM]):
        if isinstance(found, list) and key.isdecimal() and int(key) < len(found):
            found = found[int(key)]
        elif isinstance(found, dict) and key in found:
            found = found[key]
        else:
            raise Unresolved(value[FROM])
    return found
