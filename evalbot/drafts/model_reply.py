"""Reads the draft in a model's reply. Nothing in it is trusted."""

import re
from dataclasses import dataclass

from pydantic import Field

from evalbot.checks.kind import Need, OnOutput
from evalbot.documents.document import Document
from evalbot.drafts.proving import SentBack
from evalbot.drafts.sources import DraftSource
from evalbot.errors import InvalidFiles
from evalbot.plan.paths import first_gap, show
from evalbot.spec.base import Name, Spec
from evalbot.spec.checks import Check
from evalbot.spec.validation import validate
from evalbot.values import Json, JsonObject, leaves, same, texts_of, to_json
from evalbot.wording import shorten

MOST_CHECKS = 12
# A rubric that shares so many words in a row with the run's data was dictated by that data.
COPIED_WORDS = 8

_ROOTS = ("trigger", "inputs", "steps")
_NAME = re.compile(r"[^\W_][\w -]{0,59}")
_FENCED = re.compile(r"^```\w*[ \t]*\n(.*?)^```", re.M | re.S)


class _Reply(Spec):
    name: Name | None = None
    description: str | None = Field(default=None, max_length=300)
    expect: list[Check] = Field(min_length=1, max_length=MOST_CHECKS)
    # A model may repeat these. A draft from a run takes them from that all the same.
    step: Name | None = None
    trigger: Json = None
    inputs: JsonObject = Field(default_factory=dict)
    steps: JsonObject = Field(default_factory=dict)


@dataclass(frozen=True)
class Proposal:
    name: str | None
    description: str | None
    checks: list[JsonObject]
    fixtures: JsonObject

    @property
    def labels(self) -> JsonObject:
        return {"description": self.description} if self.description else {}


def proposal_in(text: str, source: DraftSource, *, has_own_input: bool = False) -> Proposal:
    """The draft that a reply proposes. Raises `SentBack`.

    Unless it `has_own_input`, its fixtures can only be those of the source.
    """
    fenced = _FENCED.search(text)
    document = Document("reply", fenced[1] if fenced else text)
    try:
        reply = validate(document, _Reply)
    except InvalidFiles as error:
        found = "; ".join(f"line {p.line}: {p.message}" for p in error.problems[:3])
        raise SentBack(f"it is not a valid draft: {shorten(found, 600)}") from None
    if reply.step not in (None, source.key):
        raise SentBack(f"it is about the step `{reply.step}`, not `{source.key}`")
    if reply.name and not _NAME.fullmatch(reply.name):
        raise SentBack("`name` must be a few words with hyphens, and no path")
    _vet_fixtures(reply, source, has_own_input)
    for check in reply.expect:
        _vet_check(check, source)
    name = reply.name and re.sub(r"[\s_-]+", "-", reply.name.lower()).strip("-")
    written = document.parse()[0]["expect"]
    fixtures = {root: value for root in _ROOTS if (value := getattr(reply, root))}
    return Proposal(name, reply.description, list(map(_without_nulls, written)), fixtures)


def _without_nulls(check: JsonObject) -> JsonObject:
    """A null stands for a key that was left out, except as the value of `equals`."""
    return {key: value for key, value in check.items() if value is not None or key == "equals"}


def _vet_fixtures(reply: _Reply, source: DraftSource, has_own_input: bool) -> None:
    reads = source.step.reads().paths
    known = source.fixtures | {"inputs": source.workflow.inputs | source.fixtures.get("inputs", {})}
    for root in _ROOTS:
        for path, value in leaves(getattr(reply, root), (root,)) if getattr(reply, root) else ():
            if not any(path[: len(read)] == read[: len(path)] for read in reads):
                raise SentBack(f"it holds `{show(path)}`, which the step never reads")
            recorded = known
            for key in path if first_gap(known, path) is None else ():
                recorded = recorded[key]  # type: ignore[index]
            if not (has_own_input or same(recorded, value)):
                raise SentBack(f"it disagrees with its run on `{show(path)}`; leave `{root}` out")


def _vet_check(check: Check, source: DraftSource) -> None:
    if Need.SANDBOX in check.needs:
        raise SentBack(f"it has a `{check.kind}` check, and a draft may not hold code")
    is_shown = isinstance(check.rule, OnOutput) or check.mentions.tools or check.kind == "status"
    if Need.EMBEDDINGS in check.needs or not is_shown:
        raise SentBack(f"its run cannot confirm a `{check.kind}` check")
    if '"$from":' in to_json(check.given):
        raise SentBack("it uses `$from`, and a draft has no cases")
    rubric = " ".join(check.mentions.templates.values())
    if re.search(r"\{[{%#]", rubric):
        raise SentBack("a rubric in a draft may not be a template")
    data = [source.fixtures, source.output, [call.answer for call in source.calls]]
    if rubric and any(_phrases(rubric) & _phrases(text) for text in texts_of(data)):
        raise SentBack("a rubric repeats a passage of the run's data; put it in your own words")


def _phrases(text: str) -> set[tuple[str, ...]]:
    words = re.findall(r"\w+", text.casefold())
    return {tuple(words[i : i + COPIED_WORDS]) for i in range(len(words) - COPIED_WORDS + 1)}
