"""Collects evals as tests, and has them replayed once the first of those is reached."""

import functools
import shutil
import tempfile
import time
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import pytest

from evalbot.errors import EvalbotError
from evalbot.pytest_plugin.exchange import ENDED, SELECTED, SUMMARY, Exchange
from evalbot.pytest_plugin.replaying import Case, cases_by_file, replay
from evalbot.repo.repository import find_root
from evalbot.worker import WorkerProcess, perform

POLL_SECONDS = 0.01


def start(config: pytest.Config) -> None:
    if worker_input := getattr(config, "workerinput", None):
        root, cases, folder = worker_input["evalbot"]
    else:
        root = _root(config)
        try:
            cases = perform(cases_by_file, root)
        except EvalbotError as error:
            raise pytest.UsageError(f"evalbot: {error}") from None
        folder = tempfile.mkdtemp(prefix="evalbot-")
        config.add_cleanup(functools.partial(shutil.rmtree, folder, ignore_errors=True))
        config.pluginmanager.register(Replaying(config, root, cases, Exchange(Path(folder))))
    config.pluginmanager.register(Collecting(config, Path(root), cases, Exchange(Path(folder))))


def _root(config: pytest.Config) -> Path:
    """Where evalbot's files are: at or above the paths that were given, else the current folder."""
    here = config.invocation_params.dir
    roots = {find_root(here / argument.partition("::")[0]) for argument in config.args}
    roots = {root for root in roots if (root / "evals").is_dir()}
    if len(roots) > 1:
        names = " and ".join(sorted(map(str, roots)))
        raise pytest.UsageError(f"evalbot: {names} each have evals; give one at a time")
    return roots.pop() if roots else find_root(here)


class Collecting:
    """In each process that runs tests."""

    def __init__(
        self, config: pytest.Config, root: Path, cases: dict[str, list[Case]], exchange: Exchange
    ) -> None:
        self.exchange = exchange
        # By the eval's key, the place of its result.
        self.places: dict[str, int] = {}
        self._evals = root / "evals"
        self._cases = {root / file: own for file, own in cases.items()}
        self._folders = {folder for file in self._cases for folder in file.parents}
        # `testpaths`, or the current folder, seldom has the evals.
        self._given = [(config.invocation_params.dir / path).resolve() for path in config.args]
        is_asked = config.args_source is pytest.Config.ArgsSource.ARGS
        self._adds_evals = not (is_asked or any(map(self._evals.is_relative_to, self._given)))
        if self._adds_evals:
            config.args = [*config.args, str(self._evals)]

    @pytest.hookimpl(wrapper=True)
    def pytest_ignore_collect(self, collection_path: Path, config: pytest.Config) -> Any:
        is_ignored = yield
        path = collection_path.resolve()
        if path in self._folders:
            # A workflow may be called `build`.
            if any(fnmatch(path.name, pattern) for pattern in config.getini("norecursedirs")):
                return any(path == Path(p).resolve() for p in config.getoption("ignore") or ())
        elif self._adds_evals and self._cases_in(collection_path) is None:
            # Such as a workspace's tests, which the flag must not make pytest's own.
            is_given = any(map(path.is_relative_to, self._given))
            return is_ignored or (path.is_relative_to(self._evals) and not is_given) or None
        return is_ignored

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> pytest.File | None:
        if (cases := self._cases_in(file_path)) is None:
            return None
        return EvalFile.from_parent(parent, path=file_path, cases=cases, collecting=self)

    def select(self, session: pytest.Session) -> None:
        """Asks for the evals of all tests that are to run."""
        if self.places:
            return
        for item in session.items:
            if isinstance(item, EvalItem) and not item.get_closest_marker("skip"):
                self.places.setdefault(item.key, len(self.places))
        self.exchange.write(SELECTED, list(self.places))

    def _cases_in(self, path: Path) -> list[Case] | None:
        # The file itself may be a link.
        return self._cases.get(path.parent.resolve() / path.name)


class EvalFile(pytest.File):
    def __init__(self, *, cases: list[Case], collecting: Collecting, **rest: Any) -> None:
        super().__init__(**rest)
        self._cases, self._collecting = cases, collecting

    def collect(self) -> Iterator[pytest.Item]:
        for case in self._cases:
            item = EvalItem.from_parent(
                self, name=case["name"], key=case["key"], collecting=self._collecting
            )
            if case["skip"]:
                item.add_marker(pytest.mark.skip(reason=case["skip"]))
            yield item


class EvalItem(pytest.Item):
    def __init__(self, *, key: str, collecting: Collecting, **rest: Any) -> None:
        super().__init__(**rest)
        self.key, self._collecting = key, collecting

    def setup(self) -> None:
        self._collecting.select(self.session)

    def runtest(self) -> None:
        exchange, place = self._collecting.exchange, self._collecting.places[self.key]
        while exchange.folder.exists() and not (exchange.has(place) or exchange.has(ENDED)):
            time.sleep(POLL_SECONDS)
        if not exchange.has(place):
            pytest.fail(f"not replayed: {exchange.read(ENDED)}", pytrace=False)
        outcome, explanation = exchange.read(place)
        if outcome == "xfailed":
            pytest.xfail(explanation.partition("\n")[0])
        if outcome != "passed":
            pytest.fail(explanation, pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name


class Replaying:
    """In the one process that hears of all tests."""

    def __init__(
        self, config: pytest.Config, root: Path, cases: dict[str, list[Case]], exchange: Exchange
    ) -> None:
        self._config, self._root, self._cases, self._exchange = config, root, cases, exchange
        self._worker: WorkerProcess[None] | None = None

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        """xdist's hook, for each of its workers."""
        node.workerinput["evalbot"] = str(self._root), self._cases, str(self._exchange.folder)

    def pytest_runtest_logreport(self) -> None:
        """The report on a test's setup comes before the test waits for its result."""
        if self._worker or self._config.getoption("setuponly") or not self._exchange.has(SELECTED):
            return
        work = functools.partial(replay, self._exchange, self._config.getoption("maxfail") or 0)
        self._worker = WorkerProcess(work, self._root)
        self._worker.ended.add_done_callback(
            lambda ended: self._exchange.write(ENDED, str(ended.result() or "others failed first"))
        )

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        if self._worker:
            places = range(len(self._exchange.read(SELECTED)))
            if not all(map(self._exchange.has, places)):
                self._worker.stop()
            self._worker.wait()

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._exchange.has(SUMMARY):
            terminalreporter.section("evalbot")
            for line in self._exchange.read(SUMMARY):
                terminalreporter.write_line(line)
        elif not (self._worker or self._config.getoption("collectonly")):
            terminalreporter.write_line("evalbot: no eval was replayed")
