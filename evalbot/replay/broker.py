"""Sees, answers and records every tool call of one replay."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager

from jmespath.exceptions import JMESPathError

from evalbot.errors import CannotEvaluate, NeedsStub, StepFailed
from evalbot.limits import TOO_DEEP, TooCostly, is_too_deep
from evalbot.matching.expressions import search
from evalbot.matching.requests import has_arguments
from evalbot.models.reply_text import json_in
from evalbot.replay.tool_names import ToolNames
from evalbot.results import ToolCall
from evalbot.spec.evals import Stub
from evalbot.spec.settings import Http, Settings
from evalbot.spec.tools import WORKSPACE_TOOLS, all_tools, sign_of_writing
from evalbot.values import Json, JsonObject

MOST_CALLS = 10_000
DEFAULT_ANSWER = {"ok": True, "stubbed": True}

LiveCaller = Callable[[str, Http, Json], Awaitable[Json]]


class ToolFailed(StepFailed):
    """The tool answered with an error, which the step may handle."""


class Broker:
    def __init__(self, stubs: dict[str, list[Stub]], settings: Settings, live: LiveCaller) -> None:
        self.calls: list[ToolCall] = []
        self.names = ToolNames(settings.tools, stubs)
        # What `builtin.remember` writes to, in a conversation.
        self.state: JsonObject | None = None
        # What answers the file and shell tools, in a workspace.
        self.workspace_tools: Callable[[str, Json], Awaitable[Json]] | None = None
        self.stubs = stubs
        self._settings = settings
        self._live = live
        self._used: set[tuple[str, int]] = set()

    async def call(self, tool: str, args: Json, unanswered: NeedsStub | None = None) -> Json:
        """`unanswered` is raised where a tool that is not declared would get the default answer."""
        with self.calling(tool, args) as call:
            answer = await self._answer(call)
            if unanswered and call.source == "default" and tool not in self._settings.tools:
                raise unanswered
            call.answer = answer
        return call.answer

    @contextmanager
    def calling(self, tool: str, args: Json) -> Iterator[ToolCall]:
        """Records a call, which the block is to answer, and how it failed."""
        call = self._record(ToolCall(tool=tool, args=args, source="live"))
        try:
            yield call
        except (ToolFailed, CannotEvaluate) as error:
            call.error = str(error)
            raise

    def observe(self, tool: str, args: Json) -> ToolCall:
        """Records a call of own code's. With the source `sandbox`, the app answers it itself."""
        call = self._record(ToolCall(tool=tool, args=args, source="sandbox"))
        declared = self._settings.tools.get(tool)
        if stub := self.stub_for(call):
            call.source, call.answer, call.error = "stub", stub.returns, stub.fails
        elif declared and declared.mutating:
            call.source, call.answer = "default", dict(DEFAULT_ANSWER)
        return call

    def refuse(self, tool: str, args: Json, problem: str) -> None:
        """Records a call that a model got wrong."""
        self.calls.append(ToolCall(tool=tool, args=args, source="default", error=problem))

    def _record(self, call: ToolCall) -> ToolCall:
        if len(self.calls) >= MOST_CALLS:
            raise StepFailed(f"it called tools more than {MOST_CALLS:,} times")
        if is_too_deep(call.args):
            raise StepFailed(f"the arguments for `{call.tool}` are {TOO_DEEP}")
        self.calls.append(call)
        return call

    async def _answer(self, call: ToolCall) -> Json:
        if stub := self.stub_for(call):
            call.source = "stub"
            if stub.fails is not None:
                raise ToolFailed(stub.fails)
            if stub.is_a_response:
                raise CannotEvaluate(
                    f"this call of `{call.tool}` gets only a value, so its stub can have no "
                    "`status`, `headers` or `file`: use `returns` or `fails`"
                )
            return stub.returns
        if call.tool == "builtin.remember" and self.state is not None:
            return self._remember(call.args, self.state)
        if call.tool in WORKSPACE_TOOLS and self.workspace_tools:
            call.source = "sandbox"
            return await self.workspace_tools(call.tool, call.args)
        tool = all_tools(self._settings).get(call.tool)
        # The base is replayed even where its settings are refused.
        if tool is None or tool.mutating or (tool.http and sign_of_writing(tool.http)):
            call.source = "default"
            return dict(DEFAULT_ANSWER)
        if call.tool == "builtin.json_query":
            return _json_query(call.args)
        if call.tool in WORKSPACE_TOOLS:
            raise NeedsStub(call.tool, f"`{call.tool}` has nothing to read without a `start`")
        if tool.http is None:
            raise NeedsStub(call.tool, f"`{call.tool}` is read-only and has no `http`")
        return await self._live(call.tool, tool.http, call.args)

    def _remember(self, args: Json, state: JsonObject) -> Json:
        if not (isinstance(args, dict) and isinstance(args.get("key"), str) and "value" in args):
            raise ToolFailed("builtin.remember takes a `key` and a `value`")
        self.state = state | {args["key"]: args["value"]}
        return {"ok": True}

    def stub_for(self, call: ToolCall) -> Stub | None:
        """The first unused stub that matches; once they are used up, the last one again."""
        patterns = [pattern for pattern in self.stubs if self.names.match(pattern, call.tool)]
        for pattern in sorted(patterns, key=lambda p: (p.endswith("*"), p != call.tool, -len(p))):
            stubs = self.stubs[pattern]
            matches = [
                index
                for index, stub in enumerate(stubs)
                if not stub.when or has_arguments(call.tool, call.args, stub.when)
            ]
            if matches:
                index = next((i for i in matches if (pattern, i) not in self._used), matches[-1])
                self._used.add((pattern, index))
                return stubs[index]
        return None


def _json_query(args: Json) -> Json:
    if not (isinstance(args, dict) and "data" in args and isinstance(args.get("query"), str)):
        raise ToolFailed("builtin.json_query takes `data` and a JMESPath `query`")
    data = args["data"]
    if isinstance(data, str) and (parsed := json_in(data)) is not None:
        data = parsed
    try:
        return search(args["query"], data)
    except TooCostly as cost:
        raise ToolFailed(f"the query {cost}") from None
    except (JMESPathError, TypeError, ValueError, OverflowError) as error:
        raise ToolFailed(f"the query failed: {error}") from None
