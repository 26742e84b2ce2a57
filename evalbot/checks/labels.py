"""How a check reads in a report."""

from evalbot.spec.checks import Check
from evalbot.values import Json, to_json, to_text
from evalbot.wording import gist

_NAMED_THINGS = ("called", "not_called", "used_step", "status", "judge", "python", "javascript")


def expected_by(check: Check) -> Json:
    given = check.given
    if check.kind in ("min", "max") and check.min is not None and check.max is not None:
        return {"min": _tidy(check.min), "max": _tidy(check.max)}
    if refined := {key: given[key] for key in ("with", "times", "error") if key in given}:
        return {check.kind: given[check.kind], **refined}
    return given[check.kind] if check.kind == "equals" else _tidy(given[check.kind])


def name_of(check: Check) -> str:
    if check.name:
        return check.name
    value = _tidy(check.given[check.kind])
    if check.kind == "schema":
        claim = "fits the schema"
    elif check.kind == "present":
        claim = "is present" if value else "is absent"
    elif check.min is not None and check.max is not None:
        claim = f"from {_tidy(check.min)} to {_tidy(check.max)}"
    else:
        shown = to_text(value) if check.kind in _NAMED_THINGS else to_json(value)
        claim = f"{check.kind} {gist(shown, 80)}"
    return " ".join(filter(None, [check.path, "not" * check.negated, claim]))


def _tidy(value: Json) -> Json:
    return int(value) if isinstance(value, float) and value.is_integer() else value
