"""The fixtures that a search starts from: those of the recorded runs, scrubbed."""

from collections.abc import Sequence
from dataclasses import dataclass

from evalbot.drafts.code.fixtures import Data
from evalbot.drafts.run_fixtures import fixtures_for
from evalbot.privacy.contacts import Scrubber
from evalbot.results.recorded import RecordedRun
from evalbot.spec.workflow import Workflow
from evalbot.values import Json, to_json

MOST_RUNS = 12


@dataclass(frozen=True)
class Seed:
    run_id: str
    data: Data
    now: str | None


def seeds_of(runs: Sequence[RecordedRun], key: str, workflow: Workflow) -> list[Seed]:
    """Of the newest runs with different fixtures, the one with most in its output comes first."""
    scrubber, distinct = Scrubber(), dict[str, Seed]()
    for run in (run for run in runs if run.steps[key].status == "succeeded"):
        fixtures = fixtures_for(run, key, workflow)
        data = {part: fixtures.get(part, {}) for part in ("trigger", "inputs", "steps", "stubs")}
        data["stubs"] = {tool: _in_order(stubs) for tool, stubs in data["stubs"].items()}
        distinct.setdefault(to_json(data), Seed(run.id, scrubber.mask(data), fixtures.get("now")))
        if len(distinct) == MOST_RUNS:
            break
    sizes = {run.id: len(to_json(run.steps[key].output)) for run in runs}
    seeds = sorted(distinct.values(), key=lambda seed: -sizes[seed.run_id])

    # A derived fixture may take a path that its own run did not, so each gets all runs' stubs.
    stubs = {tool: answers for s in reversed(seeds) for tool, answers in s.data["stubs"].items()}
    # The workflow's defaults stay as they are, unless the step has nothing else to go on.
    varied = {name for seed in seeds for name in seed.data["inputs"]}
    if not stubs and not any(seed.data["trigger"] or seed.data["steps"] for seed in seeds):
        varied.update(workflow.steps[key].reads().among("inputs", workflow.inputs))
    defaults = {name: value for name, value in workflow.inputs.items() if name in varied}
    for seed in seeds:
        seed.data.update(inputs=defaults | seed.data["inputs"], stubs=stubs | seed.data["stubs"])
    return seeds


def _in_order(stubs: Json) -> list[Json]:
    """Without `when`, which would no longer match once the arguments are varied."""
    answers = stubs if isinstance(stubs, list) else [stubs]
    return [{key: value for key, value in stub.items() if key != "when"} for stub in answers]
