"""Names for the cases that have no `case_id`."""

from collections import Counter

from evalbot.values import Json, JsonObject, as_spelt, digest, leaves

_GIVEN = ("trigger", "inputs", "artifacts", "now", "start", "task_path", "scenario")
# Their keys are names of steps and tools, which a rename changes.
_BY_NAME = ("steps", "stubs")


class Namer:
    """Names a row after what its step is given, so that it keeps its name as it moves in its
    file, and when what it expects is edited. One namer reads one dataset, in order.
    """

    def __init__(self) -> None:
        self._seen: Counter[str] = Counter()

    def named(self, case: Json) -> Json:
        if not isinstance(case, dict) or "case_id" in case:
            return case
        name = f"row-{digest(_content(case))[:8]}"
        self._seen[name] += 1
        count = self._seen[name]
        return {"case_id": name if count == 1 else f"{name}-{count}"} | case


def _content(case: JsonObject) -> Json:
    """As texts: the type of a sheet's cell, and of an empty one, depends on the other rows."""
    given = {key: case[key] for key in _GIVEN if key in case}
    given |= {k: list(case[k].values()) for k in _BY_NAME if isinstance(case.get(k), dict)}
    return sorted(
        [".".join(map(str, place)), value if isinstance(value, str) else as_spelt(value)]
        for place, value in leaves(given)
        if value not in (None, "") and not (place[:1] == ("scenario",) and "expect" in place)
    )
