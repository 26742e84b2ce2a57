"""What a workflow answers if a scenario's message starts a run of it."""

from typing import Protocol, runtime_checkable

from evalbot.replay.context import Replay
from evalbot.values import Json


@runtime_checkable
class HoldsChats(Protocol):
    """Of any other workflow, a scenario talks to one step."""

    def start_turn(self, said: str, replay: Replay) -> None:
        """Makes the replay ready for a run on this message."""

    def answer_in(self, output: Json) -> str:
        """What the person is shown of such a run's output."""
