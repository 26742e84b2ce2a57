"""The models of one run, and one replay's calls to them."""

from collections.abc import Callable, Mapping
from typing import Self

from msgspec.structs import replace

from evalbot.models.budget import Account, RunBudget
from evalbot.models.cache import ReplyCache
from evalbot.models.call import CacheMode, Caller, CallObserver, ModelCall, T
from evalbot.models.conversation import Reply, Request
from evalbot.models.ledger import OnPaid, Purpose
from evalbot.models.meter import Meter
from evalbot.models.relay import Relay
from evalbot.models.tape import Tape
from evalbot.models.wire import to_call
from evalbot.results import Spent, Usage
from evalbot.spec.settings import Budget
from evalbot.storage import Storage

__all__ = ["Account", "CacheMode", "Models", "Session"]


class Session:
    """One replay's calls."""

    def __init__(self, relay: Relay, caller: Caller) -> None:
        self._relay = relay
        self._caller = caller

    async def generate(
        self, request: Request, *, keep: Callable[[Reply], bool] | None = None
    ) -> Reply:
        """A reply that `keep` turns down is returned, but not cached."""
        return await self._relay.exchange(to_call(request, keep), self._caller)

    async def exchange(self, call: ModelCall[T]) -> T:
        """For a request that is already in a wire format."""
        return await self._relay.exchange(call, self._caller)

    def serve(self, purpose: Purpose) -> Self:
        """Says under what its calls are booked."""
        self._caller.purpose = purpose
        return self

    def mind(self, given: object) -> Self:
        """Keeps a reply out of the cache if it repeats a secret of this data."""
        self._caller.given = given
        return self

    def report_to(self, witness: CallObserver, workflow: str) -> None:
        self._caller.witness = witness
        self.serve(replace(self._caller.purpose, workflow=workflow))

    def lap(self) -> Meter:
        """Counts one step's calls: those from now until the next lap."""
        return self._caller.meter.lap()

    @property
    def is_offline(self) -> bool:
        """Whether nothing may be sent, since the cache is the only source."""
        return self._caller.cache == "only"

    @property
    def usage(self) -> Usage:
        return self._caller.meter.usage

    @property
    def full_cost_usd(self) -> float | None:
        """What the calls would have cost without the cache."""
        return self._caller.meter.full_cost

    @property
    def seconds_offset(self) -> float:
        """Added to the wall clock, gives the time taken with no cache, queue or back-off."""
        return self._caller.cached_seconds - self.seconds_delayed

    @property
    def seconds_delayed(self) -> float:
        """In queues, back-offs and lost tries."""
        return self._caller.delays.seconds

    @property
    def disturbed(self) -> bool:
        """Whether a call met a fault and was to be tried again."""
        return self._caller.disturbed


class Models:
    def __init__(
        self,
        *,
        budget: Budget,
        concurrency: int,
        cache: Storage | None,
        environ: Mapping[str, str],
        notify: Callable[[str], None],
        usd_setting: str | None = None,
        on_paid: OnPaid | None = None,
    ) -> None:
        self._budget = RunBudget(budget, concurrency, usd_setting)
        self.cache = ReplyCache(cache, notify) if cache else None
        self._relay = Relay(concurrency, self.cache, environ, on_paid)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self._relay.close()

    def account(self) -> Account:
        """One eval's budget, for all of its samples, sides and judges."""
        return self._budget.account()

    def session(
        self,
        account: Account,
        *,
        sample: int = 0,
        cache: CacheMode = "use",
        tape: Tape | None = None,
    ) -> Session:
        return Session(self._relay, Caller(account, sample, cache, tape))

    @property
    def spent(self) -> Usage:
        """What the run really paid for: cached replies add nothing."""
        return self._relay.ledger.total

    @property
    def spending(self) -> list[Spent]:
        return self._relay.ledger.lines

    @property
    def missing_secrets(self) -> list[str]:
        """Key variables that were needed, and unset or empty."""
        return list(self._relay.missing_secrets)
