"""Decides whether replays tested a statement, or a line of text."""

from collections.abc import Collection
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

from evalbot.coverage.outline import Passage, Piece, Statement
from evalbot.coverage.replays import StepReplays
from evalbot.coverage.sources import Source, files_in
from evalbot.results.coverage import PROMPT

# With fewer words, a string that stands beside a prompt is not taken for one.
_BESIDE_A_PROMPT = 4


class Weight(IntEnum):
    """What other replays find overrules a finding, if it weighs more."""

    NOT_REACHED = 0
    NOT_OBSERVED = 1
    RAN = 2
    # Text that ran turns out to be a prompt, since what stands beside it was sent.
    LEFT_OUT = 3
    NO_PROMPT = 4
    SENT = 5


@dataclass(frozen=True)
class Finding:
    weight: Weight
    # None for what does not count.
    what: str | None
    why: str = ""

    @property
    def tested(self) -> bool | None:
        if self.weight == Weight.NOT_OBSERVED:
            return None
        return self.weight not in (Weight.NOT_REACHED, Weight.LEFT_OUT)


@dataclass
class Judge:
    source: Source
    replays: StepReplays
    # Edited texts that the base did not send. An edit may leave them only words that others have.
    unsent_before: Collection[Passage] = ()

    def statement(self, statement: Statement) -> Finding | None:
        is_offered = statement.is_signature and statement.function in self.replays.footprint.offered
        if is_offered or self._ran(statement.shown_by):
            if self._sets_up_an_idle_agent(statement):
                return self._missed(self._what, "no eval ran the agent that it sets up")
            return Finding(Weight.RAN, self._what)
        if statement.is_optional:
            return None
        if self.source.kind == "code" and statement.function in self.replays.held_back:
            why = f"a stub stands in for `{statement.function}`, so its body did not run"
            return self._missed(self._what, why)
        return self._missed(self._what, "no eval ran it")

    def piece(self, piece: Piece, passage: Passage) -> Finding | None:
        if self.source.kind == "template":
            return self._in_template(piece)
        held = passage.statement
        # A text in a signature or a decorator is there whether or not the function is called.
        lines = None if held is None else held.lines if held.is_signature else held.shown_by
        ran = self._ran(lines)
        if (ran or self._is_unobserved) and self._was_sent(passage):
            return self._in_sent_text(piece, passage)
        if passage.use == "docs":
            return None
        if passage.use == "tool" and passage.name in self.replays.footprint.offered:
            # Its description is written elsewhere.
            return Finding(Weight.NO_PROMPT, None)
        if ran and passage.use != "tool" and self.replays.said.has(piece, passage):
            return Finding(Weight.NO_PROMPT, self._what)
        if ran and not self._is_unobserved and self._stands_by_a_prompt(passage):
            return Finding(Weight.LEFT_OUT, PROMPT, "no eval sent it to a model")
        if self._is_meant_for_a_model(passage):
            return self._missed(PROMPT, "no eval sent it to a model")
        return self.statement(passage.statement or Statement("", (), ()))

    def _was_sent(self, passage: Passage) -> bool:
        sent = self.replays.sent
        if passage in self.unsent_before:
            return sent.has_own_words_of(passage)
        return sent.has_some_of(passage)

    def _sets_up_an_idle_agent(self, statement: Statement) -> bool:
        """Its tools, model and guardrails are only tried once its instructions are sent."""
        if not statement.instructions:
            # Such as `agent.handoffs.append(other)`.
            made = self._agents.get(statement.subject)
            return bool(made and self._sets_up_an_idle_agent(made))
        passages = self.source.outline.passages
        prompts = [p for p in passages if p.use == "prompt" and _is_in(p, statement)]
        for name in filter(None, statement.instructions):
            if name not in self.replays.prompts:
                return False
            prompts += self.replays.prompts[name]
        return bool(prompts) and not any(map(self.replays.sent.has_some_of, prompts))

    def _in_template(self, piece: Piece) -> Finding:
        what = PROMPT if self.source.is_for_a_model else "template"
        if self.replays.samples and self._branches_taken.issuperset(piece.branch):
            return Finding(Weight.SENT, what)
        return self._missed(what, f"no eval rendered {'this branch' if piece.branch else 'it'}")

    def _in_sent_text(self, piece: Piece, passage: Passage) -> Finding:
        is_sent = self.replays.sent.has(piece, passage)
        if is_sent:
            return Finding(Weight.SENT, PROMPT)
        if passage.use in ("docs", "tool"):
            # The framework leaves this part out, as many do with "Returns".
            return Finding(Weight.NO_PROMPT, None)
        if is_sent is None or self.replays.is_partial:
            return Finding(Weight.NOT_OBSERVED, PROMPT)
        return Finding(Weight.LEFT_OUT, PROMPT, "no eval sent this part to a model")

    def _is_meant_for_a_model(self, passage: Passage) -> bool:
        if self.source.kind == "artifact":
            return self.source.is_for_a_model
        return passage.is_meant_for_a_model

    def _stands_by_a_prompt(self, passage: Passage) -> bool:
        return _may_be_a_prompt(passage) and passage.statement in self._statements_sent

    def _missed(self, what: str, why: str) -> Finding:
        # A compiled library, such as a database's, reads its files unseen.
        if self._is_unobserved or (what == "data" and self.replays.footprint.native):
            return Finding(Weight.NOT_OBSERVED, what)
        if self.replays.samples and not self._is_loaded:
            why = f"no replay {'read' if self.source.kind == 'data' else 'loaded'} this file"
        return Finding(Weight.NOT_REACHED, what, why)

    def _ran(self, lines: tuple[int, ...] | None) -> bool:
        if self.source.kind not in ("code", "inline") or lines is None:
            return self._is_loaded
        return not self._lines_run.isdisjoint(lines)

    @property
    def _what(self) -> str:
        return "data" if self.source.kind in ("data", "artifact") else "code"

    @property
    def _is_unobserved(self) -> bool:
        replays = self.replays
        if replays.is_partial or (self.source.kind == "foreign" and replays.samples):
            return True
        return self.source.kind in ("code", "data", "inline") and bool(replays.footprint.unobserved)

    @cached_property
    def _is_loaded(self) -> bool:
        source = self.source
        if source.place:
            return bool(self.replays.samples)
        return source.kind != "foreign" and source.file in files_in(self.replays.footprint)

    @cached_property
    def _agents(self) -> dict[str | None, Statement]:
        """The statements that make them, by their variables."""
        statements = self.source.outline.statements
        return {s.subject: s for s in statements if s.instructions and s.subject}

    @cached_property
    def _lines_run(self) -> frozenset[int]:
        footprint = self.replays.footprint
        if self.source.kind == "inline":
            return footprint.inline_lines.get(self.source.outline.text, frozenset())
        return footprint.ran(self.source.file)

    @cached_property
    def _branches_taken(self) -> set[int]:
        return self.replays.branches_taken(self.source)

    @cached_property
    def _statements_sent(self) -> set[Statement | None]:
        """Those with a text that was sent. In a file of data, all texts have None."""
        outline = self.source.outline
        texts = filter(_may_be_a_prompt, outline.passages)
        found = {passage.statement for passage in texts if self.replays.sent.has_some_of(passage)}
        wholes = (statement.with_arms() for statement in outline.statements if statement.arms)
        return found.union(*(parts for parts in wholes if not found.isdisjoint(parts)))


def _is_in(passage: Passage, statement: Statement) -> bool:
    """A changed statement has only its edited `lines`."""
    held = passage.statement
    return held is not None and (held.key, held.shown_by) == (statement.key, statement.shown_by)


def _may_be_a_prompt(passage: Passage) -> bool:
    is_text = passage.use in ("prompt", "prose", "phrase")
    return is_text and len(passage.words.split()) >= _BESIDE_A_PROMPT
