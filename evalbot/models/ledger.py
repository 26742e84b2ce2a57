"""What a run paid for, by model and step."""

from collections import defaultdict
from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import asdict

from evalbot.models.meter import Meter, total_of
from evalbot.models.tokens import Tokens
from evalbot.results import Role, SideName, Spent, Usage


class Purpose(Struct, frozen=True):
    """What a call is made for."""

    workflow: str | None = None
    step: str | None = None
    role: Role = "step"
    side: SideName = "head"
    column: int = 0


# Hears of a call as it is paid for: its model, purpose, tokens and cost.
OnPaid = Callable[[str, Purpose, Tokens, float | None], None]


class Ledger:
    def __init__(self, on_paid: OnPaid | None = None) -> None:
        self._on_paid = on_paid
        self._meters: defaultdict[tuple[str, Purpose], Meter] = defaultdict(Meter)

    def add(self, model: str, purpose: Purpose, used: Tokens, cost: float | None) -> None:
        self._meters[model, purpose].add(used, cost)
        if self._on_paid:
            self._on_paid(model, purpose, used, cost)

    @property
    def total(self) -> Usage:
        return total_of(self._meters.values())

    @property
    def lines(self) -> list[Spent]:
        return [
            Spent(model=model, usage=meter.usage, **asdict(purpose))
            for (model, purpose), meter in self._meters.items()
        ]
