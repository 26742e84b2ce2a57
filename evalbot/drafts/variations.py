"""Drafts that the assistant writes by giving an eval another input."""

from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from evalbot.documents.document import Document
from evalbot.documents.writing import to_yaml
from evalbot.drafts.draft import Draft
from evalbot.drafts.model import tagged
from evalbot.drafts.model_reply import proposal_in
from evalbot.drafts.proving import SentBack
from evalbot.drafts.sources import DraftSource
from evalbot.engine.evaluator import Evaluator
from evalbot.engine.sample import Sample
from evalbot.engine.sampler import Sampler
from evalbot.errors import InvalidFiles, Unavailable
from evalbot.mutation.prompts import PromptRun, Witness
from evalbot.plan.fit import fit_of
from evalbot.privacy.contacts import Scrubber
from evalbot.privacy.masker import masked_answer
from evalbot.spec.datasets.rows import laid_over
from evalbot.spec.evals import Case, EvalFile
from evalbot.spec.project import Project
from evalbot.spec.validation import validate
from evalbot.values import JsonObject, to_json
from evalbot.wording import shorten

_KEPT = {"step", "trigger", "inputs", "steps", "artifacts", "stubs", "now"}


def can_be_varied(case: Case) -> bool:
    return bool(case.spec.step) and not (case.spec.scenario or case.spec.has_workspace)


def on_the_assistants_budget(evaluator: Evaluator) -> PromptRun:
    sampler = Sampler(replace(evaluator.services, models=evaluator.assistant))
    return PromptRun(sampler, evaluator.head)


@dataclass
class Variation:
    """`example` is an eval that passed, and that `can_be_varied`."""

    example: Witness
    project: Project
    run: PromptRun

    @cached_property
    def source(self) -> DraftSource:
        case, first, scrub = self.example.eval, self.example.first, Scrubber().mask
        assert case.spec.step
        written = case.spec.model_dump(include=_KEPT, by_alias=True, exclude_unset=True)
        taken = scrub(written), scrub(first.output), scrub(first.calls)
        return DraftSource(
            self.project.workflows[case.workflow], case.spec.step, case.key, *taken, True
        )

    def task(self, aim: JsonObject) -> str:
        source = self.source
        material = aim | {
            "what-it-read": source.given,
            "tool-calls": [{"tool": call.tool, "args": call.args} for call in source.calls],
            "output": source.output,
        }
        return "\n\n".join([*tagged(material), "Write the YAML."])

    async def tried(self, reply: str, default_name: str) -> tuple[Draft, Witness]:
        """The draft in a reply, and its replay. Raises `SentBack` unless that passes."""
        source, workflow = self.source, self.source.workflow.name
        proposal = proposal_in(reply, source, has_own_input=True)
        fixtures = laid_over(source.fixtures, proposal.fixtures)
        spec = proposal.labels | fixtures | {"expect": proposal.checks}
        document = Document("the draft", to_yaml(spec))
        try:
            case = Case(f"{workflow}/draft", workflow, document, validate(document, EvalFile))
        except InvalidFiles as error:
            raise SentBack(f"it is not a valid draft: {error.problems[0].message}") from None
        if reason := fit_of(case, self.project).reason:
            raise SentBack(reason)
        witness = await self.run.witness(case)
        _require_a_pass(witness.first)
        name = proposal.name or default_name
        return Draft(workflow, source.key, name, spec, source.run_id, []), witness


def _require_a_pass(sample: Sample) -> None:
    if sample.met_outage:
        raise Unavailable(sample.reason)
    if failed := next((check for check in sample.checks if check.outcome == "failed"), None):
        found = failed.message or f"the step gave {shorten(to_json(failed.actual), 200)}"
        raise SentBack(masked_answer(f"it fails on the step as it is: `{failed.name}` ({found})"))
    if sample.outcome != "passed":
        raise SentBack(masked_answer(f"it cannot be replayed: {sample.reason}"))
