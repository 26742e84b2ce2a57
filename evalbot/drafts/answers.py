"""The part of an output that a model wrote, and the same output with an unrelated answer."""

from collections.abc import Collection

from evalbot.documents.editing import replaced
from evalbot.drafts.expecting import is_prose
from evalbot.drafts.fullness import is_blank
from evalbot.values import Json, KeyPath, is_number, leaves, texts_of, to_json

# Fluent and polite, so that only a check of its meaning can fail it.
UNRELATED = (
    "Thank you for asking. Tulips grow best in loose soil, and should be planted in autumn, "
    "with the pointed end facing up."
)


def prose_in(output: Json, replies: Collection[str], given: Json) -> dict[KeyPath, str]:
    """The sentences that a model wrote, by their places. `given` is what the step read."""
    said = {reply.strip() for reply in replies}
    inputs = set(texts_of(given))
    if (
        isinstance(output, dict)
        and output.keys() >= {"text", "data"}
        and output["data"] is not None
    ):
        return {}
    texts = {
        place: value
        for place, value in leaves(output)
        if isinstance(value, str) and is_prose(value) and value not in inputs
    }
    return {place: text for place, text in texts.items() if text.strip() in said} or texts


def with_another_answer(output: Json, prose: Collection[KeyPath]) -> Json:
    """Without prose, the answer is all the labels, flags and numbers."""
    if prose:
        for place in prose:
            output = replaced(output, place, UNRELATED)
        return output
    if isinstance(output, dict) and output.keys() >= {"text", "data"}:
        data = _other(output["data"])
        return output | {"text": UNRELATED if data is None else to_json(data), "data": data}
    return _other(output)


def _other(value: Json) -> Json:
    for place, item in list(leaves(value)):
        if isinstance(item, bool):
            value = replaced(value, place, not item)
        elif is_number(item):
            value = replaced(value, place, -1000 * item - 1)
        elif not is_blank(item):
            value = replaced(value, place, UNRELATED)
    return value
