"""Outgoing HTTP, through the proxies and certificates that the environment names."""

import socket
from collections.abc import Callable, Mapping
from contextlib import (
    AbstractAsyncContextManager,
    AbstractContextManager,
    nullcontext,
)
from functools import cached_property
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from evalbot.errors import CannotEvaluate

if TYPE_CHECKING:
    from ssl import SSLContext

    from aiohttp import ClientResponse, ClientSession

CONNECT_SECONDS = 10
REPLY_SECONDS = 600
# As in Anthropic's SDK: some networks drop a connection that is silent for a few minutes.
KEEPALIVE_SECONDS = 60
_CA_BUNDLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")

# evalbot's own process replaces this, to import aiohttp more quickly.
around_import: Callable[[], AbstractContextManager[None]] = nullcontext


class HttpClient:
    """Makes HTTP requests.

    aiohttp's own `trust_env` is left off, because it would also send what ~/.netrc holds.
    """

    def __init__(self, environ: Mapping[str, str]) -> None:
        self._environ = environ
        self._session: ClientSession | None = None
        self._proxies = {
            scheme: value
            for scheme in ("http", "https", "no")
            if (value := environ.get(f"{scheme}_proxy") or environ.get(f"{scheme.upper()}_PROXY"))
        }

    def open(self) -> "ClientSession":
        if self._session is None:
            with around_import():
                import aiohttp

            self._session = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(limit=0, socket_factory=_kept_alive),
                cookie_jar=aiohttp.DummyCookieJar(),
                timeout=aiohttp.ClientTimeout(total=REPLY_SECONDS, sock_connect=CONNECT_SECONDS),
            )
        return self._session

    def request(
        self, method: str, url: str, **options: Any
    ) -> AbstractAsyncContextManager["ClientResponse"]:
        """Takes aiohttp's options. Redirects are not followed unless they say so."""
        parts = urlsplit(url)
        options.setdefault("allow_redirects", False)
        if proxy := self._proxy(parts.scheme, parts.netloc):
            options.setdefault("proxy", proxy)
        if parts.scheme == "https" or (proxy or "").lower().startswith("https:"):
            options.setdefault("ssl", self._certificates)
        return self.open().request(method, url, **options)

    async def close(self) -> None:
        session, self._session = self._session, None
        if session is not None:
            await session.close()

    def _proxy(self, scheme: str, host: str) -> str | None:
        if not (proxy := self._proxies.get(scheme)):
            return None
        from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

        if proxy_bypass_environment(host, self._proxies):
            return None
        return proxy if "://" in proxy else f"http://{proxy}"

    @cached_property
    def _certificates(self) -> "SSLContext":
        import ssl

        bundles = {path: name for name in _CA_BUNDLES if (path := self._environ.get(name))}
        context = ssl.create_default_context()
        for path, name in bundles.items():
            try:
                context.load_verify_locations(path)
            except OSError as error:
                raise CannotEvaluate(f"{name} names no readable certificates: {error}") from None
        return context


async def bytes_within(response: "ClientResponse", most_bytes: int) -> bytes | None:
    """A response's body; None for a longer body, of which no more is read."""
    body = bytearray()
    async for chunk in response.content.iter_any():
        body += chunk
        if len(body) > most_bytes:
            return None
    return bytes(body)


async def text_within(response: "ClientResponse", most_bytes: int) -> str | None:
    body = await bytes_within(response, most_bytes)
    return None if body is None else body.decode(errors="replace")


def _kept_alive(address: tuple[Any, ...]) -> socket.socket:
    """A socket that sends probes, since nothing else is sent while a model thinks."""
    made = socket.socket(*address[:3])
    made.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, True)
    # macOS has TCP_KEEPALIVE for TCP_KEEPIDLE.
    for name in ("TCP_KEEPIDLE", "TCP_KEEPALIVE", "TCP_KEEPINTVL"):
        if hasattr(socket, name):
            made.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), KEEPALIVE_SECONDS)
    return made
