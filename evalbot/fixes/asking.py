"""The third kind of fix: ask the `assistant` model, and send back what does not hold."""

from dataclasses import dataclass, field

from evalbot.fixes.answers import (
    AssistantAnswer,
    candidate_from,
    editable_texts,
    read_answer,
    schema_for,
)
from evalbot.fixes.briefing import MOST_EVALS, SYSTEM, briefing, failure, fenced
from evalbot.fixes.candidates import BadPatch, FixCandidate
from evalbot.fixes.target import FixTarget, Found
from evalbot.models.client import Models
from evalbot.models.conversation import Message, Reply, Request
from evalbot.plan.fingerprint import eval_definition
from evalbot.privacy.masker import holds_secret, masked, masked_answer
from evalbot.results import Doubted
from evalbot.values import Json
from evalbot.wording import gist

TRIES = 3

# A fix, or the evals that look wrong, or why there is neither.
Advice = Found | list[Doubted] | str


class _Fails(BadPatch):
    """With what the replay gave, which is for the assistant and too long for a note."""

    details = ""


@dataclass(frozen=True)
class Assistant:
    models: Models
    # Whether someone asked for a fix. Unasked, each set of failing evals gets one suggestion.
    is_asked_for: bool
    # The paths of the files that it has been sent.
    shown: set[str] = field(default_factory=set)

    async def advise(self, target: FixTarget) -> Advice:
        memory = target.prover.memory
        question = [[case.key, eval_definition(case)] for case in target.evals]
        behaviour = target.start.candidate.behaviour(target.workflow.name, target.step)
        if known := memory.recall(question):
            earlier = await _reconsidered(known, known.get("behaviour") == behaviour, target)
            if isinstance(earlier, Found) or not self.is_asked_for:
                return earlier

        def keep(answer: str) -> None:
            memory.keep(question, {"answer": masked_answer(answer), "behaviour": behaviour})

        model = target.prover.bench.head.project.settings.model("assistant")
        session = self.models.session(self.models.account(), cache="fresh")
        messages: list[Message] = [briefing(target)]
        self.shown.update(editable_texts(target))
        schema = schema_for(target, MOST_EVALS)
        for _ in range(TRIES):
            reply = await session.generate(Request(model, [*messages], SYSTEM, schema=schema))
            keep(reply.text)
            try:
                if reply.stop != "done":
                    raise BadPatch(f"its reply was {reply.stop.replace('_', ' ')}")
                return await _weighed(read_answer(reply.text, target), target)
            except BadPatch as refusal:
                why, details = str(refusal), getattr(refusal, "details", "")
            feedback = f"That was not applied: {why}.\n\n{details}\n\nAnswer again, as JSON."
            said = Reply(masked(reply.text)) if holds_secret(reply.text) else reply
            messages += [said, masked(feedback)]
        return f"the assistant's {TRIES} tries were dropped, the last because {why}"


async def _reconsidered(known: Json, is_same_step: bool, target: FixTarget) -> Advice:
    try:
        advice = await _weighed(read_answer(str(known.get("answer")), target), target)
        if is_same_step or isinstance(advice, Found):
            return advice
        why = "the step has changed"
    except BadPatch as refusal:
        why = str(refusal)
    return f"the assistant's earlier answer does not hold, because {why}; `evalbot fix` asks again"


async def _weighed(answer: AssistantAnswer, target: FixTarget) -> Found | list[Doubted]:
    reason = gist(answer.reason, 400)
    if answer.wrong_evals:
        return [Doubted(id=name, reason=reason) for name in dict.fromkeys(answer.wrong_evals)]
    candidate = candidate_from(answer, target)
    proof = await target.prover.prove(candidate)
    if harmed := target.harmed_by(proof):
        raise _failing("it breaks", harmed, candidate, target)
    if left := [case.key for case in target.evals if proof.effects[case.key] != "fixed"]:
        raise _failing("it does not fix", left, candidate, target)
    summary = f"has the assistant's edit to `{target.name}`"
    if reason:
        summary += f": {reason}"
    return Found(proof, "model", summary, target.is_revert(candidate))


def _failing(claim: str, keys: list[str], candidate: FixCandidate, target: FixTarget) -> _Fails:
    more = f" and {len(keys) - 1} more" if len(keys) > 1 else ""
    refusal = _Fails(f"{claim} `{keys[0]}`{more}")
    case = candidate.project.evals[keys[0]]
    if sample := target.prover.replays.failure(case, candidate):
        told = failure(case, sample)
        refusal.details = fenced([("failing-eval", told + f"\n{sample.reason or ''}".rstrip())])
    return refusal
