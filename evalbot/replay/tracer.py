"""Notes what one replay says, hears and does, in order. It never sees a judge or a check."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from msgspec import Struct

from evalbot.errors import EvalbotError
from evalbot.models.call import CallObserver, ModelAnswer, ModelCall
from evalbot.models.conversation import Reply
from evalbot.replay.broker import Broker
from evalbot.results import Event
from evalbot.results.footprint import Footprint
from evalbot.values import Json, texts_of

# An app that waits less has cancelled the call, as one does when a guardrail beside it trips.
SHORTEST_TIMEOUT = 0.5


class ModelFaults(Struct):
    """The model calls that failed.

    A step may catch a failed model call and go on, so its output alone does not tell.
    """

    latest: str | None = None
    # The provider knows no such model.
    is_gone: bool = False
    answers: int = 0
    has_timed_out: bool = False
    _answers_before: int = 0

    def failed(self, why: str, answers_before: int, *, is_gone: bool = False) -> None:
        self.latest, self.is_gone, self._answers_before = why, is_gone, answers_before

    def gave_up_on(self, model: str, answers_before: int, waited: float) -> None:
        """Takes back an answer that the app did not wait for."""
        self.answers -= 1
        self.has_timed_out |= waited >= SHORTEST_TIMEOUT
        self.failed(f"the app gave up waiting for `{model}`", answers_before)

    @property
    def unanswered(self) -> str | None:
        """The latest fault, unless a model has answered since, as a fallback does."""
        return self.latest if self.answers <= self._answers_before else None


class Tracer(CallObserver):
    def __init__(self, broker: Broker) -> None:
        self.events: list[Event] = []
        self.footprints: dict[str, Footprint] = {}
        self.model_faults = ModelFaults()
        self._broker = broker
        self._calls_noted = len(broker.calls)
        # Each request repeats the conversation so far.
        self._sent: set[tuple[int, str]] = set()
        self._replies: set[str] = set()
        # What a simulated person wrote to code, which may pass it on to a model.
        self._heard: set[str] = set()

    @contextmanager
    def during(self, step: str) -> Iterator[None]:
        self.step, self._sent, self._replies = step, set(), set()
        try:
            yield
        except EvalbotError as error:
            self._note_calls()
            self._note("failure", text=str(error))
            raise

    def touched(self, footprint: Footprint) -> None:
        earlier = self.footprints.get(step := self.step or "")
        self.footprints[step] = footprint if earlier is None else earlier | footprint

    def gave(self, output: Json) -> None:
        self._note_calls()
        self._note("output", output=output)

    def heard(self, text: str) -> None:
        self._heard.add(text.strip())
        self._note("user", text=text)

    def replied(self, text: str) -> None:
        """Code's answer to that person, unless it only passes on its model's."""
        self._note_calls()
        last = self.events[-1]
        self._replies.add(text.strip())
        if (last.kind, last.text.strip()) != ("reply", text.strip()):
            self._note("reply", text=text)

    def asked(self, call: ModelCall[Any]) -> None:
        self._note_calls()
        # Interned, so that a prompt is held once for all replays.
        texts = map(sys.intern, map(str, texts_of(call.body)))
        offered = frozenset(tool.name for tool in call.asked.tools)
        self.touched(Footprint(sent=frozenset(texts), offered=offered))
        # A trace has tool calls and their answers from the broker.
        spoken = [(s.role, s.text) for s in call.asked.messages if s.text and s.role != "tool"]
        for place, (speaker, text) in enumerate(spoken):
            is_echo = text.strip() in {"assistant": self._replies, "user": self._heard}.get(
                speaker, ()
            )
            if not is_echo and (place, text) not in self._sent:
                self._sent.add((place, text))
                self._note(speaker, text=text)

    def answered(self, call: ModelCall[Any], answer: ModelAnswer) -> None:
        if not call.is_turn:
            return
        reply = answer.meaning
        reply = reply if isinstance(reply, Reply) else call.reply_in(answer.body)
        # A step that sets a limit means the reply to end there.
        is_at_limit = call.output_cap is not None and answer.used.output >= call.output_cap
        faults = self.model_faults
        if reply.stop == "discarded" or (reply.stop == "cut_off" and not is_at_limit):
            how = reply.stop.replace("_", " ")
            faults.failed(f"the reply of {call.model.model} was {how}", faults.answers)
        else:
            faults.answers += 1
        self._replies.add(reply.text.strip())
        self._note(
            "reply",
            text=reply.text,
            tools=tuple(wanted.name for wanted in reply.tool_requests),
            model=call.model.model,
            usage=answer.usage,
        )

    def _note_calls(self) -> None:
        """The calls themselves are kept, since an answer may come after the next event."""
        for call in self._broker.calls[self._calls_noted :]:
            self._note("call", call=call)
        self._calls_noted = len(self._broker.calls)

    def _note(self, kind: Any, **fields: Any) -> None:
        self.events.append(Event(kind=kind, step=self.step, **fields))
