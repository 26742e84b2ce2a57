"""The kinds of check. Each is one class, listed here."""

from evalbot.checks import (
    behaviour,
    calls,
    classification,
    code,
    graded,
    json_reply,
    retrieval,
    similarity,
    todo,
    values,
    weighted,
)
from evalbot.checks.kind import Kind, Need
from evalbot.values import JsonObject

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
    json_reply.IsJson,
    json_reply.ContainsJson,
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
    weighted.Weighted,
    todo.Todo,
)
KINDS = {kind.key: kind for kind in _ALL}

# For those who edit a check as it is written.
STEP_KEYS = ["step", *(key for key, kind in KINDS.items() if kind.refers_to == "steps")]
TEMPLATE_KEYS = [key for key, kind in KINDS.items() if kind.refers_to == "template"]


def kind_of(check: JsonObject) -> type[Kind]:
    """Of a valid check. A key such as `max` is a kind, or an option of one that comes before it."""
    return KINDS[next(filter(check.__contains__, KINDS))]


def needs_of(key: str) -> frozenset[Need]:
    """What a check needs, by the `kind` of its result, which may be the hidden check's."""
    return KINDS[key].needs if key in KINDS else frozenset()
