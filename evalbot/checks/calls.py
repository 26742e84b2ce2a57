"""The kinds that look at tool calls."""

import difflib
from abc import abstractmethod
from typing import Annotated, ClassVar, Self

from msgspec.structs import replace
from pydantic import AfterValidator, Field

from evalbot.checks.behaviour import ERROR, Count, in_order
from evalbot.checks.finding import Finding, cannot_judge
from evalbot.checks.kind import Graders, Key, Kind, Mentions, Text
from evalbot.checks.observed import Observed
from evalbot.checks.shapes import composed, has_text
from evalbot.errors import CannotEvaluate
from evalbot.matching.requests import HTTP_TOOL, has_arguments, host_in, why_never_matched
from evalbot.results import ToolCall
from evalbot.values import Json, JsonObject, dig, includes, to_json, to_text
from evalbot.wording import plural, shorten

# What the frameworks raise to have the model correct its call.
_WRONG_ARGUMENTS = ("ModelRetry", "ModelBehaviorError", "ValidationError")


def _valid_tool(pattern: str) -> str:
    if "*" in pattern[:-1]:
        raise ValueError("a `*` may only stand at the end, as in `slack.*`")
    return pattern


ToolPattern = Annotated[Text, AfterValidator(_valid_tool)]


_WITH = Key(JsonObject, "With `called` or `not_called`: only calls with at least these arguments.")


class _CountsCalls(Kind):
    refers_to = "tools"
    is_unquoted = True

    @abstractmethod
    def _times(self) -> int | None:
        """None for once or more."""

    @property
    def mentions(self) -> Mentions:
        return replace(super().mentions, wants_no_call=self.negated or self._times() == 0)

    @property
    def expected(self) -> Json:
        return self._expected_with(*self.options)

    @classmethod
    def worded(cls, expected: Json) -> str:
        return to_json(expected) if isinstance(expected, dict) else super().worded(expected)

    async def test(self, seen: Observed, graders: Graders) -> Finding:
        pattern, arguments = self.value, self.given.get("with")
        calls = _calls_of(pattern, seen)
        if pattern == HTTP_TOOL and seen.unseen_hosts:
            _require_seen(dig(arguments, "url"), seen)
        actual = [{"tool": call.tool, "args": call.args} for call in calls]
        if not calls and (why := _hidden_by_a_fixture(pattern, seen)):
            return cannot_judge(actual, why)
        message = f"called {plural(len(calls), 'time')}" if calls else "never called"
        matches = calls
        if arguments and calls:
            wanted = composed(arguments)
            matches = [c for c in calls if has_arguments(c.tool, composed(c.args), wanted)]
            message += f", {len(matches)} with these arguments"
            # Else a slip in `with` would let every request pass `not_called`.
            slips = [why_never_matched(c.tool, c.args, wanted) for c in calls]
            if all(slips):
                raise CannotEvaluate(f"in `with`, {slips[0]}")
            texts = _as_texts(arguments)
            is_mistyped = any(has_arguments(c.tool, _as_texts(c.args), texts) for c in calls)
            if is_mistyped and not matches:
                return cannot_judge(actual, "it has these arguments, but as values of another type")
            if not matches and (why := _misspelt(wanted, calls)):
                return cannot_judge(actual, why)
        if calls and (error := self.given.get("error")):
            matches = [call for call in matches if has_text(call.error or "", error)]
            message += f", {len(matches)} with this error"
        times = self._times()
        holds = bool(matches) if times is None else len(matches) == times
        if holds and matches and (why := _unexpected_error(calls, seen)):
            return cannot_judge(actual, why)
        return Finding(holds, actual, message)


class Called(_CountsCalls):
    key = "called"
    takes = Key(ToolPattern, "It calls this tool. `prefix.*` names several.")
    options: ClassVar = {
        "with": _WITH,
        "times": Key(Count, "With `called`: exactly this often, rather than once or more."),
        "error": ERROR,
    }

    def _times(self) -> int | None:
        return self.given.get("times")

    def _is_as_strict(self, other: Self) -> bool:
        ours, theirs = self.given, other.given
        if "times" in theirs:
            return super()._is_as_strict(other)
        # An `error` allows the tool to fail, so adding one asks for something else.
        if (
            self.value != other.value
            or self._times() == 0
            or ("error" in ours) != ("error" in theirs)
        ):
            return False
        asks_as_much = includes(ours.get("with", {}), theirs.get("with", {}))
        return asks_as_much and has_text(ours.get("error", ""), theirs.get("error", ""))


class NotCalled(_CountsCalls):
    key = "not_called"
    takes = Key(ToolPattern, "It never calls this tool. `prefix.*` names several.")
    options: ClassVar = {"with": _WITH}

    def _is_as_strict(self, other: Self) -> bool:
        forbids_more = includes(other.given.get("with", {}), self.given.get("with", {}))
        return self.value == other.value and forbids_more

    def _times(self) -> int | None:
        return 0


class ToolSequence(Kind):
    key = "tool_sequence"
    takes = Key(
        Annotated[list[ToolPattern], Field(min_length=1)],
        "It calls these tools, in this order. Other calls may lie between.",
    )
    refers_to = "tools"

    async def test(self, seen: Observed, graders: Graders) -> Finding:
        wanted, tools = self.value, [call.tool for call in seen.calls]
        calls = {pattern: _calls_of(pattern, seen) for pattern in wanted}
        holds = in_order(wanted, tools, seen.names)
        for pattern, made in calls.items():
            if not made and (why := _hidden_by_a_fixture(pattern, seen)):
                return cannot_judge(tools, why)
            if holds and (why := _unexpected_error(made, seen)):
                return cannot_judge(tools, why)
        return Finding(holds, tools)


def _calls_of(pattern: str, seen: Observed) -> list[ToolCall]:
    if pattern in seen.unseen_tools:
        raise CannotEvaluate(
            f"evalbot could not observe `{pattern}`: the app offered no such tool to a model, "
            "and no tool's `patch` in evalbot.yaml names its function"
        )
    return [call for call in seen.calls if seen.names(pattern, call.tool)]


def _as_texts(value: Json) -> Json:
    """So that 100 and "100" are alike."""
    if isinstance(value, dict):
        return {key: _as_texts(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_as_texts(item) for item in value]
    return to_text(composed(value))


def _misspelt(wanted: JsonObject, calls: list[ToolCall]) -> str | None:
    """Says so if a call would match, were a name that none of them has spelt otherwise."""
    given, meant = [composed(call.args) for call in calls], {}

    def respelt(value: Json, theirs: list[Json]) -> Json:
        if not isinstance(value, dict):
            return value
        known = {name for other in theirs if isinstance(other, dict) for name in other}
        result = {}
        for name, item in value.items():
            others = () if name in known else known - value.keys()
            if near := difflib.get_close_matches(name, others, n=1, cutoff=0.85):
                meant[name] = near[0]
            spelling = near[0] if near else name
            result[spelling] = respelt(item, [dig(other, spelling) for other in theirs])
        return result

    wanted = respelt(wanted, given)
    if not any(has_arguments(c.tool, args, wanted) for c, args in zip(calls, given, strict=True)):
        return None
    return "; ".join(f"it has no `{name}`, but `{near}`" for name, near in meant.items())


def _require_seen(url: Json, seen: Observed) -> None:
    host = host_in(str(url))
    if {host, host.rpartition(":")[0]}.intersection(seen.unseen_hosts):
        raise CannotEvaluate(
            f"evalbot could not observe requests to `{host}`, which is a server in the sandbox"
        )


def _hidden_by_a_fixture(pattern: str, seen: Observed) -> str | None:
    for tool, step in seen.skipped_calls.items():
        if seen.names(pattern, tool):
            return f"`{step}` was reached, and calls `{tool}` where it has no fixture"
    return None


def _unexpected_error(calls: list[ToolCall], seen: Observed) -> str | None:
    """A model may get a call wrong and then right. The app's own tool has to work each time."""
    failed = [call for call in calls if call.error is not None and not _is_expected(call, seen)]
    for call in failed:
        if len(failed) == len(calls) or is_the_apps_fault(call):
            remedy = "if it should, say so in `called` with `error`"
            return f"`{call.tool}` failed: {shorten(call.error or '', 300)}; {remedy}"
    return None


def _is_expected(call: ToolCall, seen: Observed) -> bool:
    return call.source == "stub" or any(
        seen.names(pattern, call.tool) and has_text(call.error or "", text)
        for pattern, text in seen.expected_errors
    )


def is_the_apps_fault(call: ToolCall) -> bool:
    is_the_apps = call.source == "sandbox" and not call.tool.startswith("builtin.")
    return is_the_apps and not (call.error or "").startswith(_WRONG_ARGUMENTS)
