"""Sorts an app's requests: evalbot's own messages, libraries' calls, model calls, and the rest."""

from urllib.parse import urlsplit

from evalbot.errors import CannotEvaluate, NeedsStub
from evalbot.matching.requests import HTTP_TOOL, LOOPBACK_HOSTS, has_arguments
from evalbot.replay import http_tool
from evalbot.replay.app_tools import AppTools
from evalbot.replay.broker import ToolFailed
from evalbot.replay.context import Replay
from evalbot.replay.gateway import libraries, loopback
from evalbot.replay.gateway.models import ModelRoute
from evalbot.sandbox.protocol import HttpRequest, HttpResponse
from evalbot.values import Json, to_json
from evalbot.wording import shorten

_JSON = {"content-type": "application/json"}
_WHY_NOT_CAUGHT = {
    "local": "the local sandbox catches only HTTP that is sent to HTTPS_PROXY: use Docker",
    "certificate": "its client refused evalbot's certificate: have it trust SSL_CERT_FILE",
    "http2": "it is gRPC or HTTP/2: have its client use REST, or stub the tool that sends it",
    "own": "the local sandbox lets no app reach a server that it has started: use Docker",
    "unnamed": (
        "nothing in the sandbox listens there. Name that address in `egress`, as a model's "
        "`base_url`, or in a stub's `url`, with `fails` if the app can do without"
    ),
    "unseen": (
        "it is not HTTP, or its client ignores HTTPS_PROXY. Name a database in `sandbox.services`, "
        "stub the tool that connects, or give the app `localhost` for what it can do without"
    ),
}


class Gateway:
    """Answers own code's requests.

    A fault that it cannot answer is raised. That ends the app, which cannot catch or retry it.
    """

    def __init__(self, replay: Replay) -> None:
        self._replay = replay
        self._tools = AppTools(replay.broker)
        self._models = ModelRoute(replay, self._tools)
        self._notes: dict[str, None] = {}
        self._looked_up: set[str] = set()
        # By the loopback's port. Each is raised at the end, unless it has been served by then.
        self._unserved: dict[int, CannotEvaluate] = {}
        self._served: set[int | None] = set()
        self._reached = {name.lower() for name in replay.project.settings.sandbox.services}
        replay.unseen_hosts |= self._reached

    @property
    def refusal(self) -> str | None:
        """Why the latest model call that was turned down was."""
        return self._models.refusal

    def app_ended(self) -> None:
        self._replay.logs += "".join(f"evalbot: {shorten(note, 300)}\n" for note in self._notes)
        # Whatever the language or the protocol, a connection starts with looking up its host.
        if missed := self._looked_up - self._reached:
            raise _not_caught(min(missed), "unseen")
        if ports := self._unserved.keys() - self._served:
            raise self._unserved[min(ports)]

    async def serve(self, request: HttpRequest) -> HttpResponse | None:
        self._served.add(loopback.port_of(request.origin))
        self._reached.add(urlsplit(request.origin).hostname or "")
        for route in (self._own_message, self._library_call, self._models.serve):
            if response := await route(request):
                return response
        try:
            return await http_tool.send(request, self._replay)
        except ToolFailed:
            return None
        except NeedsStub:
            if self._tools.is_replacing_an_answer:
                return None
            raise

    async def _own_message(self, request: HttpRequest) -> HttpResponse | None:
        if request.method != "POST" or not request.url.startswith("/evalbot/"):
            return None
        answer = self._act_on(request.url.removeprefix("/evalbot/"), request.data)
        return HttpResponse(200, _JSON, to_json(answer).encode(errors="replace"))

    def _act_on(self, topic: str, message: Json) -> Json:
        match topic, message:
            case "tool-called", {"name": str(name), "args": args, "within": str() | None as within}:
                return self._tools.intercept(name, args, message.get("id"), within)
            case "tool-ended", {"number": int(number)}:
                error = shorten(str(message["error"]), 1000) if "error" in message else None
                self._tools.ended(number, message.get("answer"), error)
            case "tools-visible", {"names": list(names)}:
                self._tools.see(map(str, names))
            case "cannot", {"reason": str(reason)}:
                raise CannotEvaluate(shorten(reason, 1000))
            case "lookup", {"host": str(host)} if self._has_to_be_caught(host):
                self._looked_up.add(host.lower())
            case "unserved", {"host": str(host), "port": int(port)}:
                return self._takes(host, port)
            case "served", {"port": int(port)}:
                self._served.add(port)
                self._replay.unseen_hosts.update(f"{name}:{port}" for name in LOOPBACK_HOSTS)
            case "missed", {"host": str(host), "why": "telemetry"}:
                self._notes[f"refused OpenTelemetry's connection to {host}"] = None
            case "missed", {"host": str(host), "why": str(why)} if why in _WHY_NOT_CAUGHT:
                if self._has_to_be_caught(host):
                    raise _not_caught(host, why)
        return None

    def _takes(self, host: str, port: int) -> bool:
        """Whether the gateway stands in for that port of the loopback."""
        is_named = loopback.is_named(port, self._replay)
        if self._has_to_be_caught(host) and (is_named or port != loopback.TELEMETRY_PORT):
            self._unserved[port] = _not_caught(f"{host}:{port}", "local" if is_named else "unnamed")
        return is_named

    def _has_to_be_caught(self, host: str) -> bool:
        return not (libraries.is_a_librarys(host) or self._tools.is_replacing_an_answer)

    async def _library_call(self, request: HttpRequest) -> HttpResponse | None:
        if self._is_named(request):
            return None
        if response := await libraries.answer(request, self._replay.services):
            self._notes[f"answered a library's own request: {request.method} {request.url}"] = None
        return response

    def _is_named(self, request: HttpRequest) -> bool:
        """A stub with its `url` makes a request the app's own."""
        stubs = self._replay.broker.stubs.get(HTTP_TOOL, [])
        named = [stub.when for stub in stubs if request.host in str(stub.when.get("url", ""))]
        return bool(request.host) and any(
            has_arguments(HTTP_TOOL, http_tool.arguments_of(request), when) for when in named
        )


def _not_caught(host: str, why: str) -> CannotEvaluate:
    where = shorten(host, 200)
    return CannotEvaluate(f"the app's request to `{where}` was not caught: {_WHY_NOT_CAUGHT[why]}")
