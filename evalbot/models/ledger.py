"""What a run paid for, by model and step."""

from typing import NamedTuple

from evalbot.models.meter import Meter
from evalbot.models.tokens import Tokens
from evalbot.results import Role, SideName, Spent


class Purpose(NamedTuple):
    """What a call is made for."""

    workflow: str | None = None
    step: str | None = None
    role: Role = "step"
    side: SideName = "head"
    column: int = 0


class Ledger:
    def __init__(self) -> None:
        self._meters: dict[tuple[str, Purpose], Meter] = {}

    def add(self, model: str, purpose: Purpose, used: Tokens, cost: float | None) -> None:
        self._meters.setdefault((model, purpose), Meter()).add(used, cost)

    @property
    def lines(self) -> list[Spent]:
        return [
            Spent(model=model, usage=meter.usage, **purpose._asdict())
            for (model, purpose), meter in self._meters.items()
        ]
