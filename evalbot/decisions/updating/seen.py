"""What an eval gave on each side, and whether that may be written into a file."""

from dataclasses import dataclass

from evalbot.engine.sample import Sample
from evalbot.errors import EvalbotError
from evalbot.privacy.contacts import Scrubber
from evalbot.privacy.masker import Masker
from evalbot.privacy.shapes import MASK, STAND_IN, is_word
from evalbot.spec.evals import Case
from evalbot.values import Json, KeyPath, dig, leaves, same, to_json, to_text, walk
from evalbot.wording import shorten


class LeftAlone(EvalbotError):
    """Why something is not updated."""


@dataclass(frozen=True)
class Seen:
    eval: Case
    head: Sample
    # None where the base cannot replay it.
    base: Sample | None

    @property
    def crash(self) -> str | None:
        """How the head broke, also where the step caught that and went on."""
        head, base = self.head, self.base
        if head.outcome == "error":
            return f"it could not be evaluated: {head.reason}"
        if head.failure is not None:
            return f"the step fails: {head.failure}"
        if head.unanswered:
            return f"no model answered the step: {head.unanswered}"
        failed_before = {call.tool for call in base.calls if call.error} if base else ()
        for call in head.calls:
            if call.error and call.source == "sandbox" and call.tool not in failed_before:
                return f"`{call.tool}` fails: {shorten(call.error, 300)}"
        error = _error_in(head.outputs)
        if error and not (base and _error_in(base.outputs)):
            return f"its output holds an error: {shorten(error, 300)}"
        return None

    def require_harmless(self, old: Json, new: Json, name: str) -> None:
        """Raises `LeftAlone` unless what is new in a value may be committed.

        The value goes by `name`, which may give a secret away.
        """
        masker = Masker(spares=is_word)
        masker.mask([self.head.outputs, self.head.calls])
        is_live = any(call.source == "live" for call in self.head.calls)
        for place, value in leaves(new):
            if same(dig(old, *place, default=...), value):
                continue
            named = {_name_at(place) or name: value}
            text = to_json([place, value])
            if masker.mask([place, named]) != [place, named] or MASK in text or STAND_IN in text:
                raise LeftAlone("the new value holds a secret, or the stand-in of one")
            if is_live and Scrubber().mask(named) is not named:
                raise LeftAlone("the new value holds personal details from a live tool")


def _name_at(place: KeyPath) -> str | None:
    return next((key for key in reversed(place) if isinstance(key, str)), None)


def _error_in(outputs: Json) -> str | None:
    """As n8n's "continue on error" and an app's own `except` leave one."""
    for place, value in walk(outputs):
        if place[1:] and place[-1] == "error" and value:
            return to_text(value)
        if isinstance(value, str) and "Traceback (most recent call last)" in value:
            return value.strip().rpartition("\n")[2]
    return None
