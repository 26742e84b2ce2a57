"""The kinds of check. Each is one class, listed here."""

from evalbot.checks import (
    behaviour,
    calls,
    classification,
    code,
    graded,
    retrieval,
    similarity,
    values,
)
from evalbot.checks.kind import Kind, Need

_ALL: tuple[type[Kind], ...] = (
    values.Equals,
    values.Contains,
    values.ContainsAny,
    values.ContainsAll,
    values.Matches,
    values.OneOf,
    values.Present,
    values.Min,
    values.Max,
    values.Schema,
    classification.ClassifiedAs,
    retrieval.Retrieves,
    similarity.Similar,
    similarity.EditDistance,
    graded.Judge,
    graded.FaithfulTo,
    graded.RelevantTo,
    graded.AgreesWith,
    behaviour.Status,
    calls.Called,
    calls.NotCalled,
    calls.ToolSequence,
    behaviour.StepSequence,
    behaviour.UsedStep,
    behaviour.ExitOk,
    behaviour.MaxTurns,
    behaviour.MaxTokens,
    behaviour.MaxCost,
    behaviour.MaxSeconds,
    code.Python,
    code.JavaScript,
)
KINDS = {kind.key: kind for kind in _ALL}

# For those who edit a check as it is written.
STEP_KEYS = ["step", *(key for key, kind in KINDS.items() if kind.refers_to == "steps")]
TEMPLATE_KEYS = [key for key, kind in KINDS.items() if kind.refers_to == "template"]


def needs_of(key: str) -> frozenset[Need]:
    """What a check needs, by the `kind` of its result, which may be the hidden check's."""
    return KINDS[key].needs if key in KINDS else frozenset()
