"""Tries fixtures on a step and its mutants, thousands in one sandbox job.

A replay for each pair would take minutes. The bench only guides the search: what a draft expects,
and what it is said to catch, come from real replays.
"""

import functools
import json
import re
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from importlib.resources import files

from evalbot.drafts.code.fixtures import Data
from evalbot.drafts.code.instrument import instrumented
from evalbot.mutation.mutants import Mutant
from evalbot.replay.runner import load_artifacts
from evalbot.sandbox.protocol import CodeJob
from evalbot.sandbox.sandboxes import Sandboxes
from evalbot.spec.project import Project
from evalbot.spec.step import Code, Step
from evalbot.spec.tools import all_tools
from evalbot.spec.workflow import Workflow
from evalbot.values import Json, JsonObject

JOB_SECONDS = 10
JOB_BYTES = 1_000_000
# After this long the bench answers nothing, and the draft is made of what has been found.
MOST_SECONDS = 60

_LIMITS = {"fuel": 20_000, "spare_fuel": 200, "most_gaps": 80}
_PARAMETERS = "trigger, inputs, steps, artifacts, tools, models, score, console"
_NONSENSE = re.compile(r"\b(?:undefined|NaN|None|Invalid Date|object Object)\b")

# Fixtures, and the mutants to try on them, by their places in the list.
Request = tuple[Data, Collection[int]]


@dataclass(frozen=True, eq=False)
class FixtureTrial:
    """Fixtures on which the step succeeds, or that it refuses."""

    data: Data
    # The output and calls, as JSON.
    conduct: str
    kills: frozenset[int]
    # Each comparison that was made, and its left side less its right; None if they have no size.
    gaps: list[tuple[int, float | None]]

    @property
    def is_refused(self) -> bool:
        """By a `raise` or `throw` in the step's own code."""
        return self.conduct == '"refused"'

    @property
    def nonsense(self) -> set[str]:
        """Signs that the step was given data that it does not expect."""
        return set(_NONSENSE.findall(self.conduct))


@dataclass
class Bench:
    sandboxes: Sandboxes
    project: Project
    workflow: Workflow
    step: Step
    code: Code
    mutants: Sequence[Mutant]
    now: datetime | None
    # Fields that differ from replay to replay, and so tell no mutant apart.
    varying: Collection[str]

    def __post_init__(self) -> None:
        self._deadline = time.monotonic() + MOST_SECONDS
        # Those that hang or crash the whole job. Real replays kill them.
        self._wild: set[int] = set()
        self.lost_jobs = 0
        self._embedding = self.workflow.embedding(self.step)
        variables: JsonObject = {"artifacts": {}}
        load_artifacts(self.step.reads(), self.project, variables)
        tools = all_tools(self.project.settings)
        self._plan = _LIMITS | variables | {"varying": sorted(self.varying)}
        self._plan["has_throw"] = bool(re.search(r"\bthrow\b", self.code.source))
        self._plan["read_only"] = [name for name, tool in tools.items() if not tool.mutating]

    @property
    def is_open(self) -> bool:
        return time.monotonic() < self._deadline

    @property
    def everyone(self) -> frozenset[int]:
        return frozenset(range(len(self.mutants))) - self._wild

    async def calibrate(self, data: Data) -> None:
        """Sets aside the mutants that fuel cannot stop, such as those in an endless iterator."""
        fixtures, suspects = self._as_seen(data), [sorted(self.everyone)]
        started = time.monotonic()
        if await self._run([(fixtures, [])], JOB_SECONDS) is None:
            self._deadline = started
        once = time.monotonic() - started
        while suspects and self.is_open:
            group = suspects.pop()
            if await self._run([(fixtures, group)], 1 + once * (2 + len(group) / 2)) is None:
                half = len(group) // 2
                suspects += [group[:half], group[half:]] if half else []
                self._wild.update([] if half else group)

    async def trials(self, requests: Sequence[Request]) -> list[FixtureTrial | None]:
        """None for fixtures on which the step crashes, varies, or could not be tried."""
        batches: list[list[tuple[str, list[int]]]] = []
        size = JOB_BYTES
        for data, mutants in requests:
            if size >= JOB_BYTES:
                batches, size = [*batches, []], 0
            batches[-1].append((fixtures := self._as_seen(data), sorted(mutants)))
            size += len(fixtures)
        answers: list[Json] = []
        for batch in batches:
            answered = await self._run(batch, JOB_SECONDS)
            self.lost_jobs += answered is None
            answers += answered or [None] * len(batch)
        return [
            answer and FixtureTrial(data, answer[0], frozenset(answer[1]), answer[2])
            for (data, _), answer in zip(requests, answers, strict=True)
        ]

    async def successes(
        self, candidates: Sequence[Data], mutants: Collection[int]
    ) -> list[FixtureTrial]:
        return [t for t in await self.trials([(data, mutants) for data in candidates]) if t]

    async def in_full(self, trial: FixtureTrial) -> FixtureTrial:
        """With every mutant that it kills."""
        return (await self.successes([trial.data], self.everyone) or [trial])[0]

    def _as_seen(self, data: Data) -> str:
        succeeded = {"output": None, "status": "succeeded", "error": None}
        steps = {key: succeeded | fixture for key, fixture in data["steps"].items()}
        seen = data | {"inputs": self.workflow.inputs | data["inputs"], "steps": steps}
        return json.dumps(self._embedding.variables(seen))

    async def _run(self, requests: list[tuple[str, list[int]]], seconds: float) -> Json:
        if not self.is_open:
            return None
        language, code = self.code.language, self.code.source
        needed = sorted({number for _, mutants in requests for number in mutants})
        versions = {str(n): instrumented(language, self.mutants[n].code) for n in needed}
        versions["plain"] = instrumented(language, code)
        versions["traced"] = instrumented(language, code, traced=True)
        plan = self._plan | {"requests": requests}
        if language == "python":
            program, plan["versions"] = _source("harness.py") + "return run(plan)", versions
        else:
            entries = (
                f"{name}: ({_PARAMETERS}) => async function () {{{self._embedding.body(body)}\n}}"
                for name, body in versions.items()
            )
            # Defined outside the harness, a step cannot touch the harness's variables.
            define = f"(_evalbot_tick, _evalbot_see) => ({{{', '.join(entries)}}})"
            harness = f"async (plan, define) => {{{_source('harness.js')}}}"
            program = f"{self._embedding.setup}return ({harness})(plan, {define});"
        job = CodeJob(language, program, {"plan": plan}, seconds, now=self.now)
        result = await self.sandboxes.run(job, self.project.settings.sandbox, project=self.project)
        is_whole = isinstance(result.value, list) and len(result.value) == len(requests)
        return result.value if is_whole else None


@functools.cache
def _source(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")
