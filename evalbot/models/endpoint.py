"""Where a model is served, and the credentials that go there."""

from collections.abc import Mapping
from functools import cache
from urllib.parse import urlsplit

from evalbot.errors import CannotEvaluate
from evalbot.privacy.known import KNOWN
from evalbot.spec.credentials import written_in
from evalbot.spec.settings import Model

ANTHROPIC_VERSION = "2023-06-01"
_OWN_URLS = {"openai": "https://api.openai.com/v1", "anthropic": "https://api.anthropic.com"}


def base_url(model: Model) -> str:
    return model.base_url or _OWN_URLS[model.vendor]


def is_openai_itself(model: Model) -> bool:
    return f".{urlsplit(base_url(model)).hostname}".endswith(".api.openai.com")


@cache
def _join(base: str, vendor: str, path: str, query: str = "") -> str:
    parts = urlsplit(base)
    root = parts.path.rstrip("/")
    if vendor == "anthropic":
        root = root.removesuffix("/v1") + "/v1"
    query = "&".join(filter(None, [parts.query, query]))
    return parts._replace(path=root + path, query=query, fragment="").geturl()


class Endpoint:
    """One server, as seen with one set of credentials."""

    def __init__(self, model: Model, environ: Mapping[str, str]) -> None:
        self._base, self._vendor = base_url(model), model.vendor
        self.host = urlsplit(self._base).netloc
        self.key_variable = model.key_variable
        self._key = environ.get(self.key_variable, "").strip() if self.key_variable else ""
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
        base = _join(base_url(model), model.vendor, "")
        return base, model.vendor, model.key_variable, *model.headers.items()

    @property
    def lacks_key(self) -> bool:
        return bool(self.key_variable and not self._key)

    def url(self, path: str, query: str = "") -> str:
        """`path` is what follows /v1."""
        return _join(self._base, self._vendor, path, query)

    def headers(self, extra: Mapping[str, str]) -> dict[str, str]:
        headers = {"content-type": "application/json"}
        if self._vendor == "anthropic":
            headers["anthropic-version"] = ANTHROPIC_VERSION
        headers.update(extra)
        if not (self._key.isascii() and self._key.isprintable()):
            raise CannotEvaluate(f"{self.key_variable} holds a character that no API key has")
        if self._key and self._vendor == "anthropic":
            headers["x-api-key"] = self._key
        elif self._key:
            headers["authorization"] = f"Bearer {self._key}"
        return headers | self._own_headers
