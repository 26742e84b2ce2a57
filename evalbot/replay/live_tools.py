"""Calls a read-only tool for real, within `egress`."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any
from urllib.parse import parse_qsl, urljoin, urlsplit

from msgspec import Struct

from evalbot import templates
from evalbot.errors import CannotEvaluate, NeedsStub, StepFailed, Unavailable
from evalbot.json_text import TooDeep, parse_json
from evalbot.models.http import HttpClient, NoResponse
from evalbot.privacy.known import KNOWN, Secrets
from evalbot.privacy.masker import learn_from, masked
from evalbot.privacy.shapes import is_secret, is_word
from evalbot.replay.broker import ToolFailed
from evalbot.spec.credentials import written_in
from evalbot.spec.egress import Address, names_its_host
from evalbot.spec.settings import Http
from evalbot.templates.isolation import trusted_templates
from evalbot.values import Json, JsonObject, to_json, to_text
from evalbot.wording import shorten

MOST_REDIRECTS = 5
LARGEST_ANSWER = 10 * 2**20
SECONDS = 30
_JSON = {"content-type": "application/json"}


class Environment(dict[str, str]):
    """Whatever a template reads of it is treated as a secret."""

    def __init__(self, environ: Mapping[str, str]) -> None:
        super().__init__({name: value.strip() for name, value in environ.items() if value})
        self.read: dict[str, str] = {}

    def __getitem__(self, name: str) -> str:
        value = self.read[name] = super().__getitem__(name)
        KNOWN.add(value)
        return templates.Verbatim(value)

    def get(self, name: str, default: Any = None) -> Any:
        return default if name not in self else self[name]  # noqa: SIM401


class LiveTools(Struct, frozen=True):
    http: HttpClient
    egress: Sequence[str | Address]
    environ: Mapping[str, str]

    async def __call__(self, tool: str, spec: Http, args: Json) -> Json:
        environment = Environment(self.environ)
        variables = {"args": args, "env": environment}
        try:
            # These templates come from the settings, which are never a fork's, and read secrets.
            with trusted_templates():
                url = templates.render_url(spec.url, variables)
                self._require_egress(tool, url)
                parts = self._parts(spec, variables)
            status, text = await self._follow(tool, spec.method, url, parts)
        except templates.MissingField as missing:
            if missing.holder is environment:
                raise NeedsStub(tool, f"`{tool}` needs {missing.key}, which is not set") from None
            raise ToolFailed(f"the argument `{missing.key}` is missing") from None
        except NoResponse as error:
            if error.kind == "invalid":
                raise ToolFailed(f"its request cannot be sent: {error}") from None
            raise Unavailable(f"`{tool}` did not answer: {error}") from None
        except (ValueError, StepFailed) as error:
            raise ToolFailed(masked(str(error))) from None
        # A server may echo the request, and the step must not get hold of evalbot's credentials.
        fields = [*parts["headers"].items(), *parts["query"].items()]
        sent = credentials_sent(spec, environment.read, fields + parse_qsl(url.partition("?")[2]))
        text = sent.remove_from(text)
        if status >= 400:
            raise refusal(status, f"`{tool}` answered HTTP {status}: {shorten(text, 300)}")
        try:
            answer = sent.remove_from(parse_json(text, nan_as_text=True))
        except TooDeep as error:
            raise NeedsStub(tool, f"the answer of `{tool}` is {error}") from None
        except ValueError:
            answer = text
        learn_from(answer)
        return answer

    def _parts(self, spec: Http, variables: JsonObject) -> JsonObject:
        headers = {n.lower(): templates.render(text, variables) for n, text in spec.headers.items()}
        query = dict(templates.render_value(spec.query, variables))
        params = {name: to_text(value) for name, value in query.items() if value is not None}
        if (data := templates.render_value(spec.body, variables)) is None:
            return {"headers": headers, "query": params, "body": None}
        body = to_json(data).encode(errors="replace")
        return {"headers": _JSON | headers, "query": params, "body": body}

    async def _follow(self, tool: str, method: str, url: str, parts: JsonObject) -> tuple[int, str]:
        for _ in range(MOST_REDIRECTS + 1):
            response = await self.http.request(
                method, url, seconds=SECONDS, most_bytes=LARGEST_ANSWER, **parts
            )
            if response.status not in range(301, 309) or not response.header("location"):
                if (text := response.text) is None:
                    raise NeedsStub(tool, f"`{tool}` answered with more than 10 MiB")
                return response.status, text
            try:
                target = urljoin(url, response.header("location"))
                self._require_egress(tool, target)
            except ValueError:
                raise Unavailable(f"`{tool}` redirected to what is no address") from None
            keeps_body = response.status in (307, 308)
            body = parts["body"] if keeps_body else None
            # Credentials stay with the server that they were written for.
            is_elsewhere = urlsplit(target)[:2] != urlsplit(url)[:2]
            if is_elsewhere and body and KNOWN.spans(body.decode()):
                raise NeedsStub(tool, f"`{tool}` redirected to another host, and has a key to send")
            headers = {} if is_elsewhere else parts["headers"]
            parts = {"headers": (_JSON if body else {}) | headers, "body": body}
            method, url = method if keeps_body else "GET", target
        raise NeedsStub(tool, f"`{tool}` redirected more than {MOST_REDIRECTS} times")

    def _require_egress(self, tool: str, url: str) -> None:
        parsed = urlsplit(url)
        if not names_its_host(self.egress, url) or parsed.scheme not in ("http", "https"):
            host = masked(parsed.netloc.rpartition("@")[2] or shorten(url, 60))
            raise NeedsStub(tool, f"`{tool}` would reach `{host}`, which is not in `egress`")


def credentials_sent(
    spec: Http | Address, read: dict[str, str], fields: Iterable[tuple[str, str]]
) -> Secrets:
    """Not a variable such as a region, nor a dummy key: an answer may hold those by right."""
    in_credentials = Secrets()
    for name, value in fields:
        in_credentials.add_header(name, value)
    sent = written_in(spec)
    for name, value in read.items():
        if is_secret(name, value) or is_secret("key", value) or any(in_credentials.spans(value)):
            sent.add(value)
    return sent.without(is_word)


def refusal(status: int, message: str) -> Exception:
    if status >= 500 or status in (408, 429):
        return Unavailable(message)
    return CannotEvaluate(message) if status in (401, 403) else ToolFailed(message)
