"""Delivers a request that only reads, within `egress`, and adds its keys on the way."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from urllib.parse import unquote_plus, urlencode

from evalbot import templates
from evalbot.errors import CannotEvaluate, StepFailed, Unavailable
from evalbot.models.http import HttpClient, NoResponse
from evalbot.privacy.known import Secrets
from evalbot.privacy.masker import masked
from evalbot.replay.live_tools import (
    LARGEST_ANSWER,
    SECONDS,
    Environment,
    credentials_sent,
    refusal,
)
from evalbot.sandbox.protocol import HttpRequest, HttpResponse
from evalbot.spec.egress import Address, addresses_in, names_its_host
from evalbot.spec.tools import writing_in
from evalbot.templates.isolation import trusted_templates
from evalbot.values import JsonObject, to_json
from evalbot.wording import shorten

# These are about one connection or one encoding of a message, and not about what it says.
TRANSPORT_HEADERS = (
    *("host", "connection", "keep-alive", "expect", "te", "upgrade"),
    *("content-length", "transfer-encoding", "content-encoding", "accept-encoding"),
    *("proxy-authorization", "proxy-connection"),
)
# An app gets only those that a recorded stub keeps, so that it acts alike with both.
_RESPONSE_HEADERS = (
    *("content-type", "content-disposition", "content-range", "location", "link"),
    *("x-total-count", "x-next-page"),
)


class HeldBack(Exception):
    """Says why the request is not delivered."""


@dataclass(frozen=True)
class Outside:
    http: HttpClient
    egress: Sequence[str | Address]
    environ: Mapping[str, str]

    async def deliver(self, request: HttpRequest, args: JsonObject) -> HttpResponse:
        """`args` are the request's, as a call's. A redirect is the app's to follow."""
        environment = Environment(self.environ)
        address = self._admit(request, args)
        added = _filled_in(address, environment)
        headers = {n: v for n, v in request.headers.items() if n not in TRANSPORT_HEADERS}
        headers |= {name.lower(): value for name, value in added["headers"].items()}
        body = request.body
        if added["json"] and isinstance(request.data, dict):
            body = to_json(request.data | added["json"]).encode(errors="replace")
        url, what = _url_with(added["query"], request), f"`{shorten(request.url, 200)}`"
        try:
            response = await self.http.request(
                request.method,
                url,
                headers=headers,
                body=body,
                seconds=SECONDS,
                most_bytes=LARGEST_ANSWER,
            )
        except NoResponse as error:
            raise Unavailable(f"{what} did not answer: {error}") from None
        if (answer := response.body) is None:
            raise HeldBack("its answer is over 10 MiB")
        # A server may echo the request, and the app must not get hold of the keys.
        sent = Secrets()
        if address:
            fields = [field for part in added.values() for field in part.items()]
            sent = credentials_sent(address, environment.read, fields)
        text = sent.remove_from(answer.decode(errors="surrogateescape"))
        if response.status >= 500 or response.status in (401, 403, 408, 429):
            excerpt = shorten(text.encode(errors="replace").decode(), 300)
            raise refusal(response.status, f"{what} answered HTTP {response.status}: {excerpt}")
        kept = {name: value for name in _RESPONSE_HEADERS if (value := response.header(name))}

        def given_up(_: float) -> None:
            # What the app does without the answer depends on how slow the server was today.
            raise Unavailable(f"{what} answered after the app had stopped waiting")

        answer = text.encode(errors="surrogateescape")
        return HttpResponse(response.status, sent.remove_from(kept), answer, if_unread=given_up)

    def _admit(self, request: HttpRequest, args: JsonObject) -> Address | None:
        """The entry whose keys the request gets, if any."""
        covering = [entry for entry in addresses_in(self.egress) if entry.covers(request.url)]
        if not (covering or names_its_host(self.egress, request.url)):
            raise HeldBack("no stub answers it")
        if sign := writing_in(request.method, request.headers, args["query"], args["body"]):
            raise HeldBack(f"{sign} is never delivered")
        if request.method not in ("GET", "HEAD", "OPTIONS"):
            covering = [e for e in covering if e.read_only and request.method == "POST"]
            if not covering:
                raise HeldBack("only a POST to a `read_only` address of `egress` is delivered")
        return covering[0] if covering else None


def _filled_in(address: Address | None, environment: Environment) -> JsonObject:
    if address is None:
        return {"headers": {}, "query": {}, "json": {}}
    added = {"headers": address.headers, "query": address.query, "json": address.body}
    variables = {"env": environment}
    try:
        # These templates come from the settings, which are never a fork's, and read secrets.
        with trusted_templates():
            return {
                part: {name: templates.render(text, variables) for name, text in fields.items()}
                for part, fields in added.items()
            }
    except templates.MissingField as missing:
        raise HeldBack(f"`egress` needs {missing.key} for it, which is not set") from None
    except StepFailed as error:
        raise CannotEvaluate(f"in `egress`, for `{address.url}`: {masked(str(error))}") from None


def _url_with(query: Mapping[str, str], request: HttpRequest) -> str:
    """The app's own parameters stay as it spelt them."""
    own = request.path.partition("?")[2].split("&")
    kept = [pair for pair in own if unquote_plus(pair.partition("=")[0]) not in query]
    joined = "&".join(filter(None, [*kept, urlencode(query)]))
    return f"{request.url}?{joined}" if joined else request.url
