"""What the next call to a model will use, judged by its replies so far."""

import math
from typing import NamedTuple

from evalbot.models.tokens import Tokens

FIRST_OUTPUT = 8192
# Providers add instructions of their own, for tools and schemas.
FIRST_HIDDEN_INPUT = 2048
# No tokenizer needs more than this many times our guess; the rest is a fixed addition.
WORST_RATIO = 2


class Forecast(NamedTuple):
    """Predicts a call's tokens.

    It keeps two figures, so that one huge reply slows later calls but does not refuse them.
    """

    # The call is refused unless the budget covers this.
    likely: Tokens
    # This much is set aside while it runs.
    most: Tokens
    # Nothing is known about the model yet.
    blind: bool = False


class PastReplies:
    def __init__(self) -> None:
        self._replies = 0
        self._guessed_input = 0
        self._input = 0
        self._least_input = 0
        self._most_unforeseen_input = 0
        self._output = 0
        self._most_output = 0

    def learn(self, guessed_input: int, used: Tokens) -> None:
        self._least_input = min(self._least_input, used.input) if self._replies else used.input
        self._replies += 1
        self._guessed_input += guessed_input
        self._input += used.input
        self._most_unforeseen_input = max(self._most_unforeseen_input, used.input - guessed_input)
        self._output += used.output
        self._most_output = max(self._most_output, used.output)

    def forecast(self, guessed_input: int, cap: int | None) -> Forecast:
        if not self._replies:
            generous = Tokens(
                guessed_input * WORST_RATIO + FIRST_HIDDEN_INPUT, max(cap or 0, FIRST_OUTPUT)
            )
            return Forecast(Tokens(guessed_input, cap or 1), generous, blind=True)
        scaled = math.ceil(guessed_input * self._input / self._guessed_input)
        likely_input = max(
            guessed_input, min(scaled, guessed_input * WORST_RATIO), self._least_input
        )
        most_input = max(likely_input, guessed_input + self._most_unforeseen_input)
        # Learnt output counts beside a cap too, since a server may ignore the cap.
        return Forecast(
            Tokens(likely_input, max(cap or 1, math.ceil(self._output / self._replies))),
            Tokens(most_input, max(cap or 1, self._most_output)),
        )
