"""Every kind of check."""

from evalbot.checks import behaviour, calls, code, graded, values
from evalbot.checks.kind import Kind

_ALL: tuple[Kind, ...] = (
    values.Equals(),
    values.Contains(),
    values.ContainsAny(),
    values.ContainsAll(),
    values.Matches(),
    values.OneOf(),
    values.Present(),
    values.Min(),
    values.Max(),
    values.Schema(),
    graded.Judge(),
    behaviour.Status(),
    calls.Called(),
    calls.NotCalled(),
    calls.ToolSequence(),
    behaviour.StepSequence(),
    behaviour.UsedStep(),
    behaviour.ExitOk(),
    behaviour.MaxTurns(),
    behaviour.MaxTokens(),
    behaviour.MaxCost(),
    behaviour.MaxSeconds(),
    code.Python(),
    code.JavaScript(),
)
KINDS = {kind.key: kind for kind in _ALL}
