"""A call's way to a model and back: cache, queue, budget, retries and meter."""

import asyncio
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Generic

from msgspec import Struct, field
from msgspec.structs import replace

from evalbot.errors import MissingKey, Unavailable
from evalbot.models.cache import CachedReply, ReplyCache
from evalbot.models.call import Caller, ModelAnswer, ModelCall, NoAnswer, Rejected, T
from evalbot.models.endpoint import Endpoint
from evalbot.models.faults import Fault, of_success
from evalbot.models.forecast import PastReplies
from evalbot.models.lane import Lane, Streak
from evalbot.models.ledger import Ledger, OnPaid
from evalbot.models.prices import PriceList, Tariff, tariff_of
from evalbot.models.tokens import Tokens
from evalbot.models.transport import Transport
from evalbot.privacy.masker import holds_key, holds_secret, masked
from evalbot.spec.settings import Model
from evalbot.values import Json, dig, digest, to_text


class Route(Struct):
    """One model at one endpoint."""

    endpoint: Endpoint
    lane: Lane
    history: PastReplies = field(default_factory=PastReplies)

    def refuse_if_closed(self) -> None:
        if self.endpoint.closed:
            raise Unavailable(self.endpoint.closed)
        self.lane.refuse_if_down()


class _Answered(Struct, Generic[T], frozen=True):
    # The call, or the fallback that took its place.
    form: ModelCall[T]
    meaning: T
    reply: CachedReply
    is_cacheable: bool = True


class Relay:
    def __init__(
        self,
        concurrency: int,
        cache: ReplyCache | None,
        environ: Mapping[str, str],
        on_paid: OnPaid | None,
    ) -> None:
        self.ledger = Ledger(on_paid)
        self.missing_secrets: list[str] = []
        self._concurrency = concurrency
        self._cache = cache
        self._environ = environ
        self._transport = Transport(environ)
        self._prices = PriceList()
        self._slots = asyncio.Semaphore(concurrency)
        self._endpoints: dict[object, Endpoint] = {}
        self._routes: dict[object, Route] = {}

    def close(self) -> None:
        self._transport.http.close()

    async def exchange(self, call: ModelCall[T], caller: Caller) -> T:
        route = self._route(call.model)
        caller.witness.asked(call)
        if caller.tape is None:
            return (await self._answer(call, caller, route)).meaning
        address = to_text(_address(call, route.endpoint))
        noted = caller.tape.note(call, address, caller.witness.step, caller.purpose.role)
        forms = list(_forms(call))
        if noted.reply:
            return self._recall(forms[noted.form], caller, noted.reply, is_shared=True)
        answered = await self._answer(call, caller, route)
        noted.reply, noted.form = answered.reply, forms.index(answered.form)
        return answered.meaning

    async def _answer(self, call: ModelCall[T], caller: Caller, route: Route) -> _Answered[T]:
        cache = None if caller.cache == "fresh" else self._cache
        for form in _forms(call):
            if cache and (entry := cache.get(_cache_key(form, route.endpoint, caller.sample))):
                with suppress(NoAnswer):
                    return _Answered(form, self._recall(form, caller, entry), entry)
        if caller.cache == "only":
            raise Unavailable(f"no reply of {call.model.model} to this request is in the cache")
        self._require_key(route.endpoint, call.model)
        caller.delays.change(open_calls=+1)
        try:
            while True:
                try:
                    answered = await self._fetch(call, caller, route)
                    break
                except Rejected as rejection:
                    call = _fallback(call, rejection)
        finally:
            caller.delays.change(open_calls=-1)
        if cache and answered.is_cacheable and not _holds_secret(call, caller, answered.reply):
            cache.put(_cache_key(call, route.endpoint, caller.sample), answered.reply)
        return answered

    def _route(self, model: Model) -> Route:
        identity = Endpoint.identity(model)
        if (route := self._routes.get((identity, model.model))) is None:
            if identity not in self._endpoints:
                self._endpoints[identity] = Endpoint(model, self._environ)
            route = Route(self._endpoints[identity], Lane(self._concurrency))
            self._routes[identity, model.model] = route
        return route

    def _recall(
        self, call: ModelCall[T], caller: Caller, entry: CachedReply, *, is_shared: bool = False
    ) -> T:
        meaning, usable = call.read(entry.reply)
        if not (usable or is_shared):
            raise NoAnswer
        used = call.used(entry.reply)
        own_tariff = tariff_of(call.model) if call.model.price else None
        cost = own_tariff(used) if own_tariff else entry.cost_usd
        caller.meter.add(used, cost, cached=True, is_turn=call.is_turn)
        caller.cached_seconds += entry.seconds
        caller.witness.answered(call, ModelAnswer(meaning, entry.reply, used, cost, entry.seconds))
        return meaning

    def _require_key(self, endpoint: Endpoint, model: Model) -> None:
        if variable := endpoint.lacking:
            if variable not in self.missing_secrets:
                self.missing_secrets.append(variable)
            what = "key" if variable == endpoint.key_variable else "location"
            raise MissingKey(variable, model.model, what)

    async def _fetch(self, call: ModelCall[T], caller: Caller, route: Route) -> _Answered[T]:
        route.refuse_if_closed()
        tariff = await self._prices.tariff(call.model)
        # The slot is kept while backing off, so that a long queue does not rush a sick server.
        async with self._slots:
            faults = Streak()
            while True:
                await route.lane.enter()
                began = caller.delays.clock()
                try:
                    return await self._attempt(call, caller, route, tariff)
                except Fault as fault:
                    caller.delays.add_lost_try(caller.delays.clock() - began)
                    pause = _pause_after(fault, faults, route)
                finally:
                    route.lane.leave()
                caller.disturbed = True
                await asyncio.sleep(pause)

    async def _attempt(
        self, call: ModelCall[T], caller: Caller, route: Route, tariff: Tariff | None
    ) -> _Answered[T]:
        endpoint = route.endpoint
        # The first time, this is slow, and not the model's doing.
        self._transport.http.prepare(endpoint.url(call.path))
        shares = await caller.account.reserve(
            lambda: route.history.forecast(call.guessed_input, call.output_cap), tariff
        )
        sent_at = time.monotonic()
        caller.delays.change(sent_calls=+1)
        try:
            route.refuse_if_closed()
            reply = await self._transport.post(endpoint, call)
        except Fault as fault:
            if fault.overload:
                route.lane.overloaded(sent_at)
            raise
        finally:
            caller.delays.change(sent_calls=-1)
            # Nothing is awaited between this and paying, so no other call sees the gap.
            caller.account.release(shares)
        seconds = time.monotonic() - sent_at
        try:
            meaning, cacheable = call.read(reply)
        except NoAnswer as flaw:
            if call.count(reply).total:
                self._pay(call, caller, route, tariff, call.used(reply))
            unanswered = of_success(endpoint, masked(reply), flaw)
            if unanswered.overload:
                route.lane.overloaded(sent_at)
            raise unanswered from None
        route.lane.answered()
        used = call.used(reply)
        cost = self._pay(call, caller, route, tariff, used)
        caller.witness.answered(call, ModelAnswer(meaning, reply, used, cost, seconds))
        return _Answered(call, meaning, CachedReply(reply, seconds, cost), cacheable)

    def _pay(
        self, call: ModelCall[T], caller: Caller, route: Route, tariff: Tariff | None, used: Tokens
    ) -> float | None:
        cost = tariff(used) if tariff else None
        caller.account.pay(used, tariff)
        caller.meter.add(used, cost, is_turn=call.is_turn)
        purpose = replace(caller.purpose, step=caller.witness.step or caller.purpose.step)
        self.ledger.add(call.model.model, purpose, used, cost)
        route.history.learn(call.guessed_input, used)
        return cost


def _forms(call: ModelCall[T]) -> Iterator[ModelCall[T]]:
    """Every request whose reply would answer this one."""
    yield call
    for fallback in call.fallbacks:
        yield from _forms(fallback.call)


def _fallback(call: ModelCall[T], rejection: Rejected) -> ModelCall[T]:
    """What to send in place of a rejected call. Raises if there is nothing."""
    for fallback in call.fallbacks:
        if fallback.answers(rejection):
            return fallback.call
    raise rejection


def _holds_secret(call: ModelCall[T], caller: Caller, entry: CachedReply) -> bool:
    """Such a reply is not cached: no file may hold it, and no check may see it masked."""
    if not call.is_turn:
        # A transcript is text, or has it under this key.
        return holds_secret(
            entry.reply if isinstance(entry.reply, str) else dig(entry.reply, "text")
        )
    # A stream splits the secret between its events.
    said = call.reply_in(entry.reply)
    arguments = [request.args for request in said.tool_requests]
    given = caller.given, [message.text for message in call.asked.messages]
    return holds_secret([said.text, arguments], given) or holds_key(to_text(entry.reply))


def _address(call: ModelCall[T], endpoint: Endpoint) -> list[Json]:
    headers = {**call.headers, **endpoint.public_headers}
    return [endpoint.url(call.path, call.query), sorted(headers.items())]


def _cache_key(call: ModelCall[T], endpoint: Endpoint, sample: int) -> str:
    return digest([*_address(call, endpoint), call.body, sample, call.repeat])


def _pause_after(fault: Fault, faults: Streak, route: Route) -> float:
    """Seconds until the next try. Raises if there is to be none."""
    if fault.kind == "denied":
        route.endpoint.closed = route.endpoint.closed or fault.message
        raise Unavailable(route.endpoint.closed) from None
    if fault.kind == "rejected":
        raise Rejected(fault.message, fault.status, fault.body) from None
    return route.lane.backoff(fault, faults)
