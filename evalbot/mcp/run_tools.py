"""The tools that run evals, and read and score runs."""

import dataclasses
import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from evalbot import api
from evalbot.commands.fork import Change, fork
from evalbot.commands.invocation import open_repository
from evalbot.commands.runs import list_runs
from evalbot.commands.score import read_value, score
from evalbot.engine.options import Options
from evalbot.errors import InvalidFiles, UsageError
from evalbot.privacy.masker import masked_answer
from evalbot.records.analysis.history import History
from evalbot.records.analysis.sampled import BY_PEOPLE
from evalbot.records.analysis.show import overview
from evalbot.repo.repository import Repository
from evalbot.report import runs
from evalbot.report.headline import headline, rank
from evalbot.results import Report, figures
from evalbot.values import JsonObject
from evalbot.worker import aperform

# An agent's context is small, so a large run is cut to its worst results.
MOST_RESULTS = 20
_SHOWN = {
    "id",
    "case",
    "fit",
    "outcome",
    "reason",
    "verdict",
    "samples",
    "output",
    "checks",
    "calls",
}


class RunTools:
    def __init__(self, root: Path) -> None:
        self._root = root

    async def run_eval(
        self, id: str, repeat: int | None = None, cache: bool = True
    ) -> dict[str, Any]:
        """Replays an eval, or all that a selector picks, with side effects held back.

        Model calls cost money, within the repository's budget.
        """
        report = await api.arun(id, folder=self._root, repeat=repeat, cache=cache)
        if report.problems:
            raise InvalidFiles(report.problems)
        return _results(report)

    def list_eval_runs(self, workflow: str | None = None, limit: int = 20) -> dict[str, Any]:
        """Runs of evals and recorded runs of workflows, newest first."""
        with self._history() as history:
            listed = list_runs(self._root, history.project, workflow, max(1, limit))
        return {"runs": list(map(runs.summary, listed.records)), "has_more": listed.has_more}

    def get_eval_run(self, run: str = "@1") -> dict[str, Any]:
        """A run's results, by its id or by @N, where @1 is the newest."""
        with self._history() as history:
            found = history.find(_address(run))
        if isinstance(found.record, Report):
            return _results(found.record)
        return overview(found).model_dump(mode="json")

    def score_run(
        self,
        run: str,
        name: str,
        value: bool | float | str,
        comment: str | None = None,
        eval: str | None = None,
    ) -> dict[str, Any]:
        """Gives a run, or one eval in it, a score: a number, a boolean or a category."""
        value = read_value(value) if isinstance(value, str) else value
        with self._history() as history:
            return score(history, _address(run), name, value, comment, eval).model_dump(mode="json")

    def list_scores(self, run: str = "@1", name: str | None = None) -> dict[str, Any]:
        """A run's scores with their sources, and their averages by name."""
        with self._history() as history:
            found = history.find(_address(run))
        scores = [
            given for given in found.scores if name in (None, given.name.removesuffix(BY_PEOPLE))
        ]
        averages = figures.averages(scores).items()
        return {
            "run": found.record.id,
            "scores": [given.model_dump(mode="json") for given in itertools.islice(scores, 200)],
            "averages": {key: dataclasses.asdict(average) for key, average in averages},
        }

    async def fork_compare(
        self,
        run: str,
        step: str,
        model: str | None = None,
        prompt: str | None = None,
        params: dict[str, Any] | None = None,
    ) -> dict[str, Any]:
        """Replays a recorded run from a step with one change, and compares their scores."""
        work = partial(_fork, _address(run), step, model, prompt, params or {})
        return await aperform(work, self._root)

    @contextmanager
    def _history(self) -> Iterator[History]:
        with Repository(self._root) as repository:
            yield History(repository)


async def _fork(
    address: str, step: str, model: str | None, prompt: str | None, params: JsonObject
) -> JsonObject:
    with open_repository() as repository:
        change = Change(model, prompt, params)
        done = await fork(History(repository), address, step, change, Options())
    return masked_answer(done.model_dump(mode="json"))


def _address(run: str) -> str:
    if not run.removeprefix("@").replace("_", "").isalnum():
        raise UsageError("name a run by its id, or by @N")
    return run


def _results(report: Report) -> JsonObject:
    worst = sorted(report.evals, key=rank)[:MOST_RESULTS]
    return report.model_dump(include={"id", "gate", "totals", "warnings"}) | {
        "summary": headline(report).text,
        "evals": [result.model_dump(include=_SHOWN) for result in worst],
        "evals_left_out": len(report.evals) - len(worst),
    }
