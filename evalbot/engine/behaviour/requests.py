"""Pairs the requests of two replays by what they are, since parallel ones come in any order."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from evalbot.matching.word_diff import words_of
from evalbot.models.tape import Exchange, Tape, without_the_present
from evalbot.values import Json, JsonObject, to_json, to_text
from evalbot.wording import gist

# How alike two requests have to be to count as one that was edited.
_ALIKE = 0.55
# After another answer, the app may have gone to another agent, whose prompt is much the same.
_ALIKE_AFTER_ANOTHER_ANSWER = 0.75
# These name an earlier reply, or the user's session.
_NO_PARAMS = ("previous_response_id", "conversation")
_SENTENCE = re.compile(r"[^.!?:\n]+")


@dataclass(eq=False)
class Sent:
    """One request, with `<now>` for the present time."""

    exchange: Exchange
    since: float
    # The same request on the other side.
    other: "Sent | None" = None
    # Whether a model had by then answered this side in another way than the other.
    follows_another_answer: bool = False
    # The words of such answers, and of the tools' answers to them.
    heard: set[str] = field(default_factory=set)

    @property
    def step(self) -> str:
        return self.exchange.step or ""

    @property
    def model(self) -> str:
        return self.exchange.call.asked.model

    @cached_property
    def params(self) -> JsonObject:
        params = self.exchange.call.asked.params
        return {name: value for name, value in params.items() if name not in _NO_PARAMS}

    @cached_property
    def tools(self) -> JsonObject:
        return {
            tool.name: {"description": tool.description, "parameters": tool.parameters}
            for tool in self.exchange.call.asked.tools
        }

    @cached_property
    def texts(self) -> dict[str, str]:
        """All that each role says."""
        call = self.exchange.call
        said = [(message.role, message.text) for message in call.asked.messages if message.text]
        if not call.is_turn:
            said = [("user", to_text(call.body.get("input") or ""))]
        return {
            role: without_the_present("\n".join(t for r, t in said if r == role), self.since)
            for role in ("system", "user", "assistant", "tool")
        }

    @cached_property
    def answer(self) -> Json:
        """What the model said, without what differs in every reply, such as ids."""
        call, reply = self.exchange.call, self.exchange.reply
        if not (reply and call.is_turn):
            return None
        said = call.reply_in(reply.reply)
        return [said.text, sorted(to_json([tool.name, tool.args]) for tool in said.tool_requests)]

    @cached_property
    def turn(self) -> int:
        return sum(said.role != "system" for said in self.exchange.call.asked.messages)

    @cached_property
    def words(self) -> dict[str, set[str]]:
        return {role: set(words_of(text)) for role, text in self.texts.items()}


def sent_in(tape: Tape) -> list[Sent]:
    return [Sent(exchange, tape.began) for exchange in tape.exchanges if exchange.role == "step"]


def pair(olds: Sequence[Sent], news: Sequence[Sent], renames: dict[str, str]) -> None:
    """Sets `other` on both sides, and notes which requests follow another answer."""
    candidates = [
        (old, new) for old in olds for new in news if renames.get(old.step, old.step) == new.step
    ]
    for old, new in candidates:
        if old.exchange.key == new.exchange.key:
            _join(old, new)
    free = [(old, new) for old, new in candidates if not (old.other or new.other)]
    for old, new in sorted(free, key=lambda two: -_likeness(*two)):
        if _likeness(old, new) >= _ALIKE or _is_rewritten(old, new):
            _join(old, new)
    _note_other_answers(olds)
    _note_other_answers(news)
    for old, new in [(sent.other, sent) for sent in news if sent.other]:
        if old.follows_another_answer or new.follows_another_answer:
            if _overlap(old.words["system"], new.words["system"]) < _ALIKE_AFTER_ANOTHER_ANSWER:
                old.other = new.other = None
            old.follows_another_answer = new.follows_another_answer = True


def name_of(sent: Sent, others: Sequence[Sent]) -> str:
    """The first sentence of its prompt that sets it apart from requests of another kind."""
    unlike = {other.texts["system"] for other in others if other.tools != sent.tools}
    unlike.discard(sent.texts["system"])
    sentences = [part.strip() for part in _SENTENCE.findall(sent.texts["system"]) if part.strip()]
    own = (sentence for sentence in sentences if not any(sentence in text for text in unlike))
    opening = next(iter(_SENTENCE.findall(sent.texts["user"])), sent.model)
    return gist(next(own, sentences[0] if sentences else opening), 80)


def _join(old: Sent, new: Sent) -> None:
    if not (old.other or new.other):
        old.other, new.other = new, old


def _likeness(old: Sent, new: Sent) -> float:
    weighed = list(_parts_alike(old, new))
    return sum(weight * alike for weight, alike in weighed) / sum(weight for weight, _ in weighed)


def _parts_alike(old: Sent, new: Sent) -> Iterator[tuple[float, float]]:
    if old.words["system"] and new.words["system"]:
        yield 4, _overlap(old.words["system"], new.words["system"])
    if old.tools or new.tools:
        yield 1, _overlap(set(old.tools), set(new.tools))
    yield 2, _overlap(old.words["user"], new.words["user"])
    yield 1, 1 / (1 + abs(old.turn - new.turn))
    yield 0.5, old.params == new.params


def _is_rewritten(old: Sent, new: Sent) -> bool:
    """Its words may all be new, but it has the same place in a conversation, and the same tools."""
    is_same_kind = old.exchange.call.is_turn == new.exchange.call.is_turn
    return is_same_kind and old.turn == new.turn and old.tools.keys() == new.tools.keys()


def _overlap(one: set[str], other: set[str]) -> float:
    return len(one & other) / len(one | other) if one or other else 1


def _note_other_answers(side: Sequence[Sent]) -> None:
    heard: set[str] = set()
    has_parted = has_its_own = False
    for sent in side:
        # A request that only this side makes has an answer of its own, which a later turn repeats.
        is_later_turn = bool(sent.texts["assistant"] or sent.texts["tool"])
        sent.follows_another_answer = has_parted or (has_its_own and is_later_turn)
        sent.heard = heard | (sent.words["tool"] if sent.follows_another_answer else set())
        if sent.other is None or sent.answer != sent.other.answer:
            has_parted, has_its_own = has_parted or sent.other is not None, True
            text, calls = sent.answer or ("", [])
            heard = heard | set(words_of(" ".join([text, *calls])))
