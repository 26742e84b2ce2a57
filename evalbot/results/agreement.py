"""What `judge` finds: how far a judge agrees with people, and with itself."""

from collections.abc import Sequence
from statistics import fmean

from pydantic import Field

from evalbot.results import Result, Totals
from evalbot.values import Json


class RatedOutput(Result):
    """One output, and whether people and the judge pass it."""

    key: str
    # The run in which people scored it. None where the dataset has their verdict.
    run: str | None = None
    output: Json = None
    people: bool
    comment: str | None = None
    # One for each time that it was asked. The first is compared with people's.
    judge: list[bool]
    reason: str | None = None


class Agreement(Result):
    """Of one judge, which goes by the name of its score."""

    name: str
    outputs: int
    agreement: float
    # None where both always gave one and the same verdict.
    kappa: float | None
    # Outputs that only the judge passes, and that only people do.
    too_lenient: int
    too_strict: int
    # The share of outputs that got both verdicts. None where it was asked once.
    self_disagreement: float | None
    differing: list[RatedOutput]
    wavering: list[RatedOutput]


class AgreementReport(Result):
    eval: str
    repeat: int
    judges: list[Agreement] = Field(default_factory=list)
    # Why an output got no verdict. It is in none of the figures.
    errors: list[str] = Field(default_factory=list)
    warnings: list[str] = Field(default_factory=list)
    totals: Totals = Field(default_factory=Totals)

    @property
    def exit_code(self) -> int:
        return 3 if self.errors else 0


def agreement_of(name: str, rated: Sequence[RatedOutput]) -> Agreement:
    differing = [one for one in rated if one.judge[0] != one.people]
    wavering = [one for one in rated if len(set(one.judge)) > 1]
    agreed = 1 - len(differing) / len(rated)
    people, judge = fmean(one.people for one in rated), fmean(one.judge[0] for one in rated)
    by_chance = people * judge + (1 - people) * (1 - judge)
    return Agreement(
        name=name,
        outputs=len(rated),
        agreement=agreed,
        kappa=round((agreed - by_chance) / (1 - by_chance), 12) + 0 if by_chance < 1 else None,
        too_lenient=sum(not one.people for one in differing),
        too_strict=sum(one.people for one in differing),
        self_disagreement=len(wavering) / len(rated) if rated[0].judge[1:] else None,
        differing=differing,
        wavering=wavering,
    )
