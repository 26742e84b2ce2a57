"""Checks on what a replay did: its ending, its calls, its steps and what it used."""

from collections.abc import Callable

from evalbot.checks.finding import Finding
from evalbot.errors import CannotEvaluate
from evalbot.plan.reads import step_reads
from evalbot.replay.context import Replay
from evalbot.spec.checks import Check
from evalbot.spec.tools import names_tool
from evalbot.values import includes
from evalbot.wording import plural


def test_behaviour(check: Check, replay: Replay) -> Finding:
    failure = str(replay.failure) if replay.failure else None
    match check.kind:
        case "status":
            status = "failed" if failure else "succeeded"
            says_so = (check.error or "").casefold() in (failure or "").casefold()
            return Finding(status == check.status and says_so, status, failure)
        case "exit_ok":
            finished = failure is None and not replay.hit_a_limit
            return Finding(finished == check.exit_ok, finished, failure)
        case "called" | "not_called":
            return _called(check, replay)
        case "tool_sequence":
            for pattern in (wanted := check.tool_sequence or []):
                _require_sight(pattern, replay)
            return _in_order(
                wanted, [call.tool for call in replay.calls], replay.broker.names.match
            )
        case "step_sequence" | "used_step":
            return _in_order(
                check.step_sequence or [check.used_step or ""], replay.steps_run, names_tool
            )
    used = {
        "max_turns": replay.session.usage.turns,
        "max_tokens": replay.session.usage.tokens,
        "max_cost_usd": replay.session.full_cost_usd,
        "max_seconds": round(replay.seconds, 4),
    }[check.kind]
    if used is None:
        raise CannotEvaluate("the model's price is unknown; set its `price` in evalbot.yaml")
    return Finding(used <= check.given[check.kind], used)


def _called(check: Check, replay: Replay) -> Finding:
    pattern = check.called or check.not_called or ""
    _require_sight(pattern, replay)
    calls = [call for call in replay.calls if replay.broker.names.match(pattern, call.tool)]
    count = sum(not check.arguments or includes(call.args, check.arguments) for call in calls)
    wanted = 0 if check.not_called else check.times
    message = f"called {plural(len(calls), 'time')}" if calls else "never called"
    if check.arguments and calls:
        message += f", {count} with these arguments"
    actual = [{"tool": call.tool, "args": call.args} for call in calls]
    return Finding(count > 0 if wanted is None else count == wanted, actual, message)


def _require_sight(pattern: str, replay: Replay) -> None:
    """Own code can call any function unseen, so finding no call may mean nothing."""
    if not replay.ran_own_code or replay.broker.names.sees(pattern):
        return
    steps = replay.project.workflows[replay.eval.workflow].steps
    brokered = [tool for key in replay.steps_run for tool in step_reads(steps[key]).named("tools")]
    if not any(names_tool(pattern, tool) for tool in [*brokered, *(c.tool for c in replay.calls)]):
        raise CannotEvaluate(
            f"evalbot could not observe `{pattern}`: the app offered no such tool to a model, "
            "and no tool's `patch` in evalbot.yaml names its function"
        )


def _in_order(wanted: list[str], happened: list[str], match: Callable[[str, str], bool]) -> Finding:
    rest = iter(happened)
    return Finding(all(any(match(w, name) for name in rest) for w in wanted), list(happened))
