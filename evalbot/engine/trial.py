"""All the samples of one eval, on one side or two."""

from collections.abc import Awaitable, Callable, Collection

from msgspec import Struct, field

from evalbot.engine.evidence import USUAL, Effort
from evalbot.engine.sample import Sample
from evalbot.engine.scheduling import for_each
from evalbot.models.client import CacheMode
from evalbot.results import Outcome, Tally, Verdict

REPEATS_AT_ONCE = 8


class Side(Struct):
    take: Callable[[int, CacheMode], Awaitable[Sample]]
    samples: list[Sample] = field(default_factory=list)
    _peeked: Sample | None = None

    async def peek(self, cache: CacheMode) -> Sample:
        """The first sample, which is not among `samples` until `add` asks for it."""
        sample = await self.take(0, cache)
        if sample.is_judged:
            self._peeked = sample
        return sample

    async def add(self, count: int, cache: CacheMode) -> None:
        first = len(self.samples)
        peeked, self._peeked = self._peeked, None
        # The first goes alone: if it cannot be judged, neither can the rest.
        self.samples.append(peeked or await self.take(first, cache))
        if count == 1 or self.unjudged:
            return
        taken: dict[int, Sample] = {}

        async def take(index: int) -> None:
            taken[index] = await self.take(index, cache)

        await for_each(range(first + 1, first + count), take, REPEATS_AT_ONCE)
        self.samples += (taken[index] for index in sorted(taken))

    @property
    def passed(self) -> int:
        return sum(sample.outcome == "passed" for sample in self.samples)

    @property
    def unjudged(self) -> Sample | None:
        """A sample that was stale or an error."""
        return next((s for s in self.samples if s.outcome in ("error", "skipped")), None)

    def tally(self) -> Tally:
        judged = sum(sample.is_judged for sample in self.samples)
        return Tally(passed=self.passed, taken=judged)


def in_fair_order(head: Side, base: Side, round_number: int) -> tuple[Side, Side]:
    """By the Thue-Morse sequence. Taking turns would give each side its own of two replicas."""
    return (base, head) if round_number.bit_count() % 2 else (head, base)


class Trial(Struct):
    head: Side
    # None where the base cannot replay the eval, or there is no base.
    base: Side | None = None
    repeat: int = 1
    min_pass_rate: float | None = None
    edited: bool = False
    step_changed: bool = False
    # The steps of its workflow that differ between the sides.
    changed_steps: Collection[str] = ()
    effort: Effort = USUAL

    outcome: Outcome | None = None
    verdict: Verdict | None = None
    reason: str | None = None
    under_stated_rate: bool = False
    # The head fails with the very replies that the base passes with.
    is_the_codes_fault: bool = False
    # How many samples beyond `repeat` were taken before it was known that one fails.
    taken_ahead: int = 0

    def meets_rate(self, side: Side) -> bool:
        return side.passed / len(side.samples) >= (self.min_pass_rate or 1)

    async def sample_head(self) -> None:
        await self.head.add(self.repeat, "use")
        self.conclude()

    def conclude(self) -> None:
        if unjudged := self.head.unjudged:
            self.outcome, self.reason = unjudged.outcome, unjudged.reason
        elif self.meets_rate(self.head):
            self.outcome = "passed"
        else:
            self.outcome = "failed"
            if self.min_pass_rate is not None:
                self.under_stated_rate = True
                rate = f"`min_pass_rate` is {self.min_pass_rate:g}"
                self.reason = f"{self.head.passed} of {self.repeat} samples passed, and {rate}"
