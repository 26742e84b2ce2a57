"""Names the field that a template missed at run time, and says whose fault that is."""

from collections.abc import Collection

from evalbot.errors import EvalbotError, StepFailed
from evalbot.plan.fit import stale
from evalbot.plan.paths import Reads, first_gap, show
from evalbot.replay.context import Stale
from evalbot.templates import MissingField
from evalbot.values import Json, KeyPath, place_of


def blame(
    missing: MissingField, reads: Reads, variables: Json, replayed: Collection[str]
) -> EvalbotError:
    """A fixture that lacks it is stale; a step that was `replayed` and left it out is at fault."""
    path = _path_of(missing, reads, variables)
    if path[:2] in [("steps", key) for key in replayed]:
        return StepFailed(f"the template reads `{show(path)}`, which that step did not give")
    return Stale(stale([path]))


def _path_of(missing: MissingField, reads: Reads, variables: Json) -> KeyPath:
    if isinstance(missing.holder, dict | list) and (found := place_of(missing.holder, variables)):
        return (*found, missing.key)
    for path in sorted(reads.paths, key=show):
        if (gap := first_gap(variables, path)) is not None and path[gap] == missing.key:
            return path
    return (missing.key,)
