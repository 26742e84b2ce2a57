"""An eval as it would be written on the other side of a rename."""

import dataclasses

from evalbot.spec.checks import Check
from evalbot.spec.evals import Eval


def with_keys(checked: Eval, keys: dict[str, str]) -> Eval:
    """Its step, fixtures and checks under the keys that `keys` maps them to."""
    if not keys:
        return checked
    spec = checked.spec
    renamed = {
        "step": spec.step and keys.get(spec.step, spec.step),
        "steps": {keys.get(key, key): fixture for key, fixture in spec.steps.items()},
        "expect": [_check_with_keys(check, keys) for check in spec.expect],
    }
    return dataclasses.replace(checked, spec=spec.model_copy(update=renamed))


def _check_with_keys(check: Check, keys: dict[str, str]) -> Check:
    if not check.mentions.steps:
        return check
    renamed = [keys.get(key, key) for key in check.mentions.steps]
    value = renamed if isinstance(check.rule.value, list) else renamed[0]
    return Check.model_validate(check.given | {check.kind: value})
