"""Tells equal differences once, however many evals show them."""

from collections.abc import Iterable
from typing import get_args

from evalbot.matching.word_diff import Edit, as_one_edit, with_shared_context, words_of
from evalbot.results import Aspect, Difference
from evalbot.values import to_json

# Their rows hold sums over the evals.
TOTALS = ("tokens", "cost")


def merged(rows: Iterable[Difference]) -> list[Difference]:
    """Facts come first, and of one aspect the rows that most evals show."""
    found: dict[object, Difference] = {}
    evals: dict[object, dict[str, None]] = {}
    for row in rows:
        key = row.workflow, row.step, row.what, row.about, _essence(row)
        found[key] = _joined(found[key], row) if key in found else row
        evals.setdefault(key, {}).update(dict.fromkeys(row.evals))
    whole = (row.model_copy(update={"evals": sorted(evals[key])}) for key, row in found.items())
    aspects = get_args(Aspect)
    return sorted(whole, key=lambda row: (row.sampled, aspects.index(row.what), -len(row.evals)))


def edit_in(row: Difference) -> Edit | None:
    """Where both sides are passages of a text."""
    is_text = isinstance(row.base, str) and isinstance(row.head, str)
    if is_text and row.what != "model" and not row.sampled and row.base != row.head:
        return as_one_edit(row.base, row.head)
    return None


def _essence(row: Difference) -> str:
    if row.what in TOTALS:
        return ""
    edit = edit_in(row)
    return to_json([words_of(edit.removed), words_of(edit.added)] if edit else [row.base, row.head])


def _joined(row: Difference, other: Difference) -> Difference:
    base, head, sampled = row.base, row.head, row.sampled and other.sampled
    if row.what in TOTALS:
        base, head, sampled = base + other.base, head + other.head, row.sampled or other.sampled
    elif (edit := edit_in(row)) and (again := edit_in(other)):
        base, head = with_shared_context(edit, again).sides
    return row.model_copy(update={"base": base, "head": head, "sampled": sampled})
