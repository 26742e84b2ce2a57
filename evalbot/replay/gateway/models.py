"""Relays an app's model calls."""

from collections import Counter
from functools import partial

from evalbot.models.call import Rejected
from evalbot.models.forwarding import AppRequest, recognise
from evalbot.replay.app_tools import AppTools
from evalbot.replay.context import Replay
from evalbot.sandbox.protocol import HttpRequest, HttpResponse
from evalbot.values import Json, digest, to_json
from evalbot.wording import shorten

# What a provider says of one request, such as a prompt that is too long. An app may handle it.
_APPS_OWN_FAULTS = (400, 404, 413, 422)


class ModelRoute:
    def __init__(self, replay: Replay, tools: AppTools) -> None:
        # Why the latest model call that was turned down was.
        self.refusal: str | None = None
        self._replay = replay
        self._faults = replay.tracer.model_faults
        self._tools = tools
        self._made: Counter[str] = Counter()

    async def serve(self, request: HttpRequest) -> HttpResponse | None:
        """None if it is no model call."""
        sent = request.method, request.host, request.path, request.headers, request.body
        try:
            asked = recognise(self._replay.project.settings, *sent)
        except Rejected as rejection:
            return self._refuse(400, str(rejection))
        if asked:
            forced = self._replay.project.forced_model
            return await self._forward(asked.to(forced) if forced and asked.is_turn else asked)
        if request.origin:
            return None
        wanted = shorten(f"{request.method} {request.url}", 100)
        why = f"evalbot's gateway relays model calls, and not `{wanted}`"
        # Clients look around with GET, and do without an answer.
        if request.method == "POST":
            self._faults.failed(why, self._faults.answers)
        return self._refuse(404, why)

    async def _forward(self, asked: AppRequest) -> HttpResponse:
        self._replay.asked_a_model = True
        self._tools.before_request(asked)
        model, call = asked.model, asked.call()
        call.repeat = self._made[key := digest([asked.path, asked.body])]
        self._made[key] += 1
        faults, answers = self._faults, self._faults.answers
        try:
            reply = await self._replay.session.exchange(call)
        except Rejected as rejection:
            if rejection.status not in _APPS_OWN_FAULTS:
                raise
            why = f"`{model.model}`: {rejection}"
            faults.failed(why, answers, is_gone=rejection.status == 404)
            return self._refuse(rejection.status, str(rejection), rejection.body)
        self._tools.after_reply(reply.tool_requests)
        given_up = partial(faults.gave_up_on, model.model, answers)
        headers = {"content-type": reply.content_type}
        return HttpResponse(200, headers, reply.body, if_unread=given_up)

    def _refuse(self, status: int, reason: str, body: Json = None) -> HttpResponse:
        self.refusal = reason
        error = {"type": "invalid_request_error", "message": reason}
        return _json(status, body or {"type": "error", "error": error, "message": reason})


def _json(status: int, body: Json) -> HttpResponse:
    headers = {"content-type": "application/json", "x-should-retry": "false"}
    return HttpResponse(status, headers, to_json(body).encode(errors="replace"))
