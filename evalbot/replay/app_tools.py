"""Follows own code's tool calls, in its model traffic and where they are intercepted.

One call can show in both, and at several points of interception. It is recorded once.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from evalbot.models.conversation import PlacedToolAnswer, ToolRequest
from evalbot.models.forwarding import AppRequest
from evalbot.replay.broker import Broker
from evalbot.results import ToolCall
from evalbot.values import Json, JsonObject, includes, same, to_text
from evalbot.wording import shorten


@dataclass(eq=False)
class _Followed:
    call: ToolCall
    # None if no model asked for it.
    request: ToolRequest | None = None
    intercepted: bool = False
    # Whether the app has told the model an answer.
    answered: bool = False

    @property
    def held(self) -> bool:
        return self.call.source != "sandbox"


class AppTools:
    def __init__(self, broker: Broker) -> None:
        self._broker = broker
        self._names = broker.names
        self._followed: list[_Followed] = []

    @property
    def is_replacing_an_answer(self) -> bool:
        """Whether a tool may be running whose own answer no model will get."""
        return any(f.held and not (f.intercepted or f.answered) for f in self._followed)

    def see(self, names: Iterable[str]) -> None:
        for name in names:
            self._names.see(name)

    def before_request(self, request: AppRequest) -> None:
        """Puts each held answer in place of the app's own, in the request itself."""
        asked = request.asked
        self.see(tool.name for tool in asked.tools)
        for answer, followed in self._paired(list(asked.tool_answers())):
            call = followed.call
            # An intercepted call had its answer from us, and the app has worded it as it would.
            if followed.held and not followed.intercepted:
                failed = call.error is not None
                answer.replace(f"Error: {call.error}" if failed else to_text(call.answer), failed)
            elif not (followed.intercepted or followed.answered):
                if answer.is_error:
                    call.error = shorten(to_text(answer.value), 1000)
                else:
                    call.answer = answer.value
            followed.answered = True

    def after_reply(self, requests: Iterable[ToolRequest]) -> None:
        for request in requests:
            call = self._broker.observe(self._names.see(request.name), request.args)
            self._followed.append(_Followed(call, request))

    def intercept(self, name: str, args: Json, call_id: Json, within: str | None) -> JsonObject:
        """Whether the call is held, and its answer if so. `within` is the tool that is running."""
        tool = self._names.see(name)
        followed = self._asked_for(tool, args, call_id)
        is_new = followed and followed.request and followed.request.id == call_id
        if within is not None and self._names.see(within) == tool and not is_new:
            return {"held": False}
        if not followed:
            self._followed.append(followed := _Followed(self._broker.observe(tool, args)))
        followed.intercepted = True
        if followed.held:
            return {"held": True, "answer": followed.call.answer, "error": followed.call.error}
        return {"held": False, "number": self._followed.index(followed)}

    def ended(self, number: int, answer: Json, error: str | None) -> None:
        for followed in self._followed[number : number + 1]:
            if not followed.held:
                followed.call.answer, followed.call.error = answer, error

    def _asked_for(self, tool: str, args: Json, call_id: Json) -> _Followed | None:
        """The model's request that this call carries out."""
        waiting = [
            (followed, followed.request)
            for followed in self._followed
            if followed.request and not (followed.intercepted or followed.answered)
        ]
        # By its id, it may have any name: a framework can rename a tool on the wire.
        matches = [f for f, request in waiting if request.id == call_id] or [
            f for f, _ in waiting if f.call.tool == tool
        ]
        matches.sort(key=lambda f: (f.call.tool != tool, not includes(args, f.call.args)))
        return matches[0] if matches else None

    def _paired(self, answers: list[PlacedToolAnswer]) -> list[tuple[PlacedToolAnswer, _Followed]]:
        """Ids repeat on some servers, so the latest answer goes with the latest call like it."""
        pairs, free = [], [followed for followed in self._followed[::-1] if followed.request]
        for exactly in (True, False):
            unpaired = []
            for answer in answers[::-1]:
                found = next((f for f in free if _answers(answer, f.request, exactly)), None)
                if found:
                    free.remove(found)
                    pairs.append((answer, found))
                else:
                    unpaired.append(answer)
            answers = unpaired[::-1]
        return pairs


def _answers(answer: PlacedToolAnswer, request: ToolRequest | None, exactly: bool) -> bool:
    """An app makes up an id where the server gave none, and may tidy the arguments."""
    if request is None or request.id not in (answer.id, ""):
        return False
    shown = answer.call or request
    return shown.name == request.name and (not exactly or same(shown.args, request.args))
