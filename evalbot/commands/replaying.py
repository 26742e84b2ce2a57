"""Opens what replays need, and closes all of it however the run ends."""

import asyncio
import contextlib
import signal
import threading
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from evalbot.commands.options import Options
from evalbot.engine.evaluation import Evaluation
from evalbot.engine.sampler import Sampler
from evalbot.models.client import Models
from evalbot.models.http import Http
from evalbot.records.store.spending import book
from evalbot.replay.context import Services
from evalbot.results import Report
from evalbot.spec.project import Project
from evalbot.spec.settings import Budget
from evalbot.storage import FOLDER, Storage

if TYPE_CHECKING:
    from evalbot.sandbox.sandboxes import Sandboxes

T = TypeVar("T")


def evaluate(
    work: Callable[[Evaluation], Awaitable[T]],
    *,
    count: int,
    root: Path,
    head: Project,
    options: Options,
    report: Report,
) -> T:
    """Runs `work` on `count` evals, and notes in the report what that took."""
    settings, environ, notify = head.settings, options.environ, report.warnings.append

    async def with_services() -> T:
        _cancel_when(options.cancelled)
        ours = _share(settings.budget, options.shard[1] if options.shard else 1)
        models, assistant = (
            Models(
                budget=budget,
                concurrency=settings.concurrency,
                cache=reply_cache(root, options),
                environ=environ,
                notify=notify,
                usd_setting=usd_setting,
            )
            for budget, usd_setting in ((ours, None), (_assistants(ours), "assistant_usd"))
        )
        opened: list[Sandboxes] = []

        def sandboxes() -> "Sandboxes":
            if not opened:
                opened.append(stack.push_async_exit(_sandboxes(root, head, options, notify)))
            return opened[0]

        async with contextlib.AsyncExitStack() as stack:
            await stack.enter_async_context(models)
            await stack.enter_async_context(assistant)
            stack.push_async_callback((http := Http(environ)).close)
            stack.callback(_book, root if options.keeps_ledger else None, report, models, assistant)
            sampler = Sampler(Services(models, sandboxes, http, environ))
            on_done = options.progress.advance
            evaluation = Evaluation(sampler, head, on_done, assistant, options.blocked_before)
            result = await work(evaluation)
        report.sandbox = opened[0].backend if opened else None
        report.missing_secrets = models.missing_secrets
        report.totals.cost_usd, report.totals.tokens = models.spent.cost_usd, models.spent.tokens
        report.totals.assistant_cost_usd = assistant.spent.cost_usd
        report.totals.assistant_tokens = assistant.spent.tokens
        return result

    started = time.perf_counter()
    options.progress.start(count)
    try:
        return _run_until_signalled(with_services)
    finally:
        options.progress.stop()
        report.totals.seconds = round(time.perf_counter() - started, 3)


def _sandboxes(
    root: Path, head: Project, options: Options, notify: Callable[[str], None]
) -> "Sandboxes":
    from evalbot.sandbox.sandboxes import Sandboxes

    return Sandboxes(
        options.sandbox or head.settings.sandbox.mode,
        environ=options.environ,
        notify=notify,
        trusted=options.trusted,
        workers=head.settings.concurrency,
        root=root,
    )


def _book(root: Path | None, report: Report, models: Models, assistant: Models) -> None:
    """Also when the work is cut short, since the money is gone all the same."""
    assistants = [line.model_copy(update={"role": "assistant"}) for line in assistant.spending]
    if lines := models.spending + assistants:
        report.spending += lines
        try:
            if root:
                book(root, lines)
        except OSError as error:
            report.warnings.append(f"what this cost is missing from `evalbot usage`: {error}")


def _share(budget: Budget, shards: int) -> Budget:
    dollars = {name: getattr(budget, name) / shards for name in ("per_run_usd", "assistant_usd")}
    return budget.model_copy(update=dollars | {"per_run_tokens": budget.per_run_tokens // shards})


def _assistants(budget: Budget) -> Budget:
    dollars = budget.assistant_usd
    return budget.model_copy(update={"per_run_usd": dollars, "per_eval_usd": dollars})


def cache_storage(root: Path, options: Options) -> Storage:
    return Storage(Path(options.environ.get("EVALBOT_CACHE_DIR") or root / FOLDER))


def reply_cache(root: Path, options: Options) -> Storage | None:
    return cache_storage(root, options) if options.cache else None


def _cancel_when(cancelled: Future[None] | None) -> None:
    task, loop = asyncio.current_task(), asyncio.get_running_loop()
    assert task is not None

    def cancel(_: Future[None]) -> None:
        # The loop is closed if the work is over.
        with contextlib.suppress(RuntimeError):
            loop.call_soon_threadsafe(task.cancel)

    if cancelled:
        cancelled.add_done_callback(cancel)


def _run_until_signalled(main: Callable[[], Awaitable[T]]) -> T:
    """The first signal cancels the work, and later ones do not interrupt the cleaning up."""
    received: list[int] = []

    async def guarded() -> T:
        task, loop = asyncio.current_task(), asyncio.get_running_loop()
        assert task is not None

        def stop(number: int) -> None:
            if not received:
                task.cancel()
            received.append(number)

        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                if signal.getsignal(number) is not signal.SIG_IGN:
                    loop.add_signal_handler(number, stop, number)
        return await main()

    try:
        return asyncio.run(guarded())
    finally:
        if received:
            raise SystemExit(128 + received[0])
