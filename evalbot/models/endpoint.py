"""Where a model is served, and the credentials that go there."""

import re
from collections.abc import Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from evalbot.errors import CannotEvaluate
from evalbot.privacy.known import KNOWN
from evalbot.spec.credentials import written_in
from evalbot.spec.settings import Model

if TYPE_CHECKING:
    from evalbot.models.call import ModelCall


def base_url(model: Model) -> str:
    """Where each account has an address of its own, this is only an example of one."""
    return model.base_url or model.service.url


def is_openai_itself(model: Model) -> bool:
    return _is_openais(base_url(model))


@cache
def _is_openais(url: str) -> bool:
    return f".{urlsplit(url).hostname}".endswith(".api.openai.com")


@cache
def _join(base: str, root: str, path: str, query: str = "") -> str:
    parts = urlsplit(base)
    start = parts.path.rstrip("/")
    if root:
        start = re.sub(f"({root})?(/v1)?$", "", start, count=1) + root
    query = "&".join(filter(None, [parts.query, query]))
    return parts._replace(path=start + path, query=query, fragment="").geturl()


def _first_set(variables: Sequence[str], environ: Mapping[str, str]) -> tuple[str | None, str]:
    """The first variable that is set, else the first of all, and its value."""
    found = [(name, environ.get(name, "").strip()) for name in variables]
    return max(found, key=lambda each: bool(each[1]), default=(None, ""))


class Endpoint:
    """One server, as seen with one set of credentials."""

    def __init__(self, model: Model, environ: Mapping[str, str]) -> None:
        self._service, self._environ = model.service, environ
        self.key_variable, self._key = _first_set(model.key_variables, environ)
        # A variable without which nothing can be sent.
        self.lacking = None if self._key else self.key_variable
        self._base = base_url(model)
        if self._service.url_variables and not model.base_url:
            variable, place = _first_set(self._service.url_variables, environ)
            if place:
                self._base = self._service.url_template.format(place)
            else:
                self.lacking = self.lacking or variable
        self.host = urlsplit(self._base).netloc
        self._own_headers = {name.lower(): value.strip() for name, value in model.headers.items()}
        credentials = written_in(model)
        credentials.add(self._key)
        KNOWN.update(credentials)
        # These can change a reply, so the cache tells them apart; a new credential cannot.
        self.public_headers: dict[str, str] = credentials.remove_from(self._own_headers)
        # Why no more calls are made here, once the server has refused the key or the bill.
        self.closed: str | None = None

    @staticmethod
    def identity(model: Model) -> tuple[object, ...]:
        base = _join(base_url(model), model.service.root, "")
        return base, model.vendor, model.key_variables, *model.headers.items()

    def url(self, path: str, query: str = "") -> str:
        return _join(self._base, self._service.root, path, query)

    def headers(self, call: "ModelCall[Any]") -> dict[str, str]:
        from evalbot.models.wire.format import Outgoing

        if not (self._key.isascii() and self._key.isprintable()):
            raise CannotEvaluate(f"{self.key_variable} holds a character that no API key has")
        if self._service.key_header:
            keyed = {self._service.key_header: self._key} if self._key else {}
        else:
            url = self.url(call.path, call.query)
            keyed = call.wire.authorise(
                Outgoing(url, call.data, self._key, self.key_variable, self._environ)
            )
        content_type = call.upload[0] if call.upload else "application/json"
        return {"content-type": content_type, **keyed, **call.headers, **self._own_headers}
