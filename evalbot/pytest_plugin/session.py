"""Collects evals as tests, and has them replayed once the first of those is reached."""

import argparse
import functools
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import Future
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import pytest

from evalbot.errors import EvalbotError
from evalbot.pytest_plugin.exchange import ENDED, SELECTED, SUMMARY, Exchange
from evalbot.pytest_plugin.replaying import Listed, cases_by_file, replay
from evalbot.repo.repository import find_root
from evalbot.worker import WorkerProcess, perform

POLL_SECONDS = 0.01
# pytest's options that leave tests out.
_DESELECTING = ("keyword", "markexpr", "deselect", "ignore", "ignore_glob", "lf", "stepwise")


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


def _typed(config: pytest.Config) -> argparse.Namespace:
    """The command line alone, without what `addopts` adds to every run."""
    return config._parser.parse_known_args(config.invocation_params.args)


class Collecting:
    """In each process that runs tests."""

    def __init__(
        self, config: pytest.Config, root: Path, cases: dict[str, list[Listed]], exchange: Exchange
    ) -> None:
        self.exchange = exchange
        # By the eval's key, the place of its result.
        self.places: dict[str, int] = {}
        self._evals = root / "evals"
        self._cases = {root / file: own for file, own in cases.items()}
        self._folders = {folder for file in self._cases for folder in file.parents}
        # `testpaths`, a path in `addopts`, or the current folder seldom has the evals.
        self._given = [(config.invocation_params.dir / path).resolve() for path in config.args]
        is_asked = bool(_typed(config).file_or_dir)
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

    def _cases_in(self, path: Path) -> list[Listed] | None:
        # The file itself may be a link.
        return self._cases.get(path.parent.resolve() / path.name)


class EvalFile(pytest.File):
    def __init__(self, *, cases: list[Listed], collecting: Collecting, **rest: Any) -> None:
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
            if (fault := exchange.read(ENDED)) is None:
                pytest.skip("not replayed: others failed first")
            pytest.fail(f"not replayed: {fault}", pytrace=False)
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
        self, config: pytest.Config, root: Path, cases: dict[str, list[Listed]], exchange: Exchange
    ) -> None:
        self._config, self._root, self._cases, self._exchange = config, root, cases, exchange
        self._worker: WorkerProcess[None] | None = None
        # Before any test or fixture can change it.
        self._environ = dict(os.environ)  # noqa: TID251
        self._is_stopped = False
        # Why the session fails although no test did.
        self._objection: str | None = None

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        """xdist's hook, for each of its workers."""
        node.workerinput["evalbot"] = str(self._root), self._cases, str(self._exchange.folder)

    def pytest_runtest_logreport(self) -> None:
        """The report on a test's setup comes before the test waits for its result."""
        if self._worker or self._config.getoption("setuponly") or not self._exchange.has(SELECTED):
            return
        work = functools.partial(replay, self._exchange, self._config.getoption("maxfail") or 0)
        self._worker = WorkerProcess(work, self._root, self._environ)
        self._worker.ended.add_done_callback(self._announce_end)

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        objection = None
        if self._worker:
            has_ended = self._exchange.has(ENDED)
            places = range(len(self._exchange.read(SELECTED)))
            if not all(map(self._exchange.has, places)):
                self._is_stopped = True
                self._worker.stop()
                if has_ended:
                    # As when `-x` met the failure of an eval whose test a hook skips.
                    objection = "the run ended before all evals were replayed"
            self._worker.wait()
        elif not (self._config.getoption("collectonly") or self._config.getoption("setuponly")):
            objection = self._against_replaying_none()
        if objection and session.exitstatus in (
            pytest.ExitCode.OK,
            pytest.ExitCode.NO_TESTS_COLLECTED,
        ):
            self._objection, session.exitstatus = objection, pytest.ExitCode.USAGE_ERROR

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._exchange.has(SUMMARY):
            terminalreporter.section("evalbot")
            for line in self._exchange.read(SUMMARY):
                terminalreporter.write_line(line)
        elif not (self._worker or self._config.getoption("collectonly")):
            terminalreporter.write_line("evalbot: no eval was replayed")
        if self._objection:
            terminalreporter.write_line(f"ERROR: evalbot: {self._objection}", red=True)

    def _announce_end(self, ended: Future[Exception | None]) -> None:
        fault = None if self._is_stopped else ended.result()
        self._exchange.write(ENDED, None if fault is None else str(fault))

    def _against_replaying_none(self) -> str | None:
        """Only the command line may leave out all evals."""
        if all(case["skip"] for cases in self._cases.values() for case in cases):
            return "every eval is off or a draft"
        typed, here = _typed(self._config), self._config.invocation_params.dir
        if any(getattr(typed, option, None) for option in _DESELECTING):
            return None
        named = [(here / path).resolve() for path in typed.file_or_dir]
        if named and not any(map((self._root / "evals").is_relative_to, named)):
            return None
        return "pytest's settings or a conftest.py left out every eval"
