"""Outgoing HTTP, through the proxies and certificates that the environment names."""

import functools
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import timedelta
from ipaddress import ip_address, ip_network
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from msgspec import Struct

from evalbot import __version__
from evalbot.encoding import MARK
from evalbot.errors import CannotEvaluate

if TYPE_CHECKING:
    from wreq import CertStore, Client, HeaderMap
    from yarl import URL

CONNECT_SECONDS = 10
REPLY_SECONDS = 600
# As in Anthropic's SDK: some networks drop a connection that is silent for a few minutes.
KEEPALIVE_SECONDS = 60
IDLE_SECONDS = 15
_CA_BUNDLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
# As most models' addresses are, which then need no parser.
_NOTHING_TO_ESCAPE = re.compile(r"https?://[a-z0-9.-]+(:\d+)?(/[\w-]+)+", re.A)
_WANTS_A_PASSWORD = "the proxy wants a password (HTTP 407)"
# BoringSSL's own choice is a browser's, without P-521 and Ed25519, which private servers may have.
_CURVES = "X25519:P-256:P-384:P-521"
_SIGNATURES = (
    "ecdsa_secp256r1_sha256:ecdsa_secp384r1_sha384:ecdsa_secp521r1_sha512:ed25519"
    ":rsa_pss_rsae_sha256:rsa_pss_rsae_sha384:rsa_pss_rsae_sha512"
    ":rsa_pkcs1_sha256:rsa_pkcs1_sha384:rsa_pkcs1_sha512"
)


class Response(Struct, frozen=True):
    status: int
    _headers: "HeaderMap"
    # None for one that is too long, of which no more was read.
    body: bytes | None

    def header(self, name: str) -> str:
        """Empty if there is none."""
        return str(self._headers.get(name) or b"", "utf-8", "replace")

    @property
    def text(self) -> str | None:
        if self.body is None:
            return None
        named = re.search(r'(?i)charset="?([\w-]+)', self.header("content-type"))
        try:
            return self.body.decode(named[1] if named else "utf-8", "replace").removeprefix(MARK)
        except (LookupError, ValueError):
            return self.body.decode("utf-8-sig", "replace")


class NoResponse(Exception):
    """Its message has no address in it, since a URL's query or a proxy's may hold a secret."""

    def __init__(
        self, kind: Literal["invalid", "unreachable", "insecure", "slow", "broken"], cause: str
    ) -> None:
        super().__init__(cause)
        self.kind = kind


class HttpClient:
    def __init__(self, environ: Mapping[str, str]) -> None:
        self._environ = environ
        # By whether they have certificates, which are slow to load.
        self._clients: dict[bool, Client] = {}
        self._proxies = {
            scheme: value
            for scheme in ("http", "https", "no")
            if (value := environ.get(f"{scheme}_proxy") or environ.get(f"{scheme.upper()}_PROXY"))
        }
        self._route = functools.lru_cache(self._find_route)

    def prepare(self, url: str) -> None:
        """Does now what would slow down the first request to that address."""
        self._client(url.lower().startswith("https:"))

    async def request(
        self,
        method: str,
        url: str,
        *,
        most_bytes: int,
        headers: Mapping[str, str] | None = None,
        query: Mapping[str, str] | None = None,
        body: bytes | None = None,
        seconds: float = REPLY_SECONDS,
    ) -> Response:
        """Follows no redirect, and keeps no cookie. Raises `NoResponse`."""
        import wreq

        options: dict[str, Any] = {"headers": headers, "timeout": timedelta(seconds=seconds)}
        try:
            address, proxy = self._route(url, *(query or {}).items())
            if proxy:
                options["proxy"] = wreq.Proxy.all(proxy)
            client = self._client("https:" in (address[:6], proxy[:6].lower()))
            if body or method in ("POST", "PUT", "PATCH"):
                options["headers"] = {**(headers or {}), "content-length": str(len(body or b""))}
                options["body"] = body
            async with client.request(getattr(wreq.Method, method), address, **options) as got:
                if proxy and got.status.as_int() == 407:
                    raise NoResponse("unreachable", _WANTS_A_PASSWORD)
                received = bytearray()
                async for chunk in got.stream():
                    received += chunk if isinstance(chunk, memoryview) else b""
                    if len(received) > most_bytes:
                        break
                is_zipped = bytes(got.headers.get("content-encoding") or b"").lower() == b"gzip"
                if is_zipped and len(received) <= most_bytes:
                    received = _unzipped(received, most_bytes + 1)
                whole = bytes(received) if len(received) <= most_bytes else None
                return Response(got.status.as_int(), got.headers, whole)
        except (ValueError, RuntimeError, wreq.BuilderError):
            raise NoResponse("invalid", "its address or a header is not valid") from None
        # They have no base class of their own.
        except tuple(getattr(wreq, name) for name in wreq.exceptions.__all__) as error:
            raise _explained(error, seconds, "proxy" in options) from None

    def close(self) -> None:
        while self._clients:
            self._clients.popitem()[1].close()

    def _client(self, is_secure: bool) -> "Client":
        if is_secure not in self._clients:
            import wreq

            self._clients[is_secure] = wreq.Client(
                # The shared runtime would have no threads after a fork.
                runtime=wreq.Runtime(workers=1, work_steal=False),
                user_agent=f"evalbot/{__version__}",
                headers={"accept": "*/*", "accept-encoding": "identity"},
                # It would end the body after its first member, without a word.
                gzip=False,
                no_proxy=True,
                dns_options=wreq.DnsOptions(system_dns=True),
                connect_timeout=timedelta(seconds=CONNECT_SECONDS),
                tcp_keepalive=timedelta(seconds=KEEPALIVE_SECONDS),
                tcp_keepalive_interval=timedelta(seconds=KEEPALIVE_SECONDS),
                pool_idle_timeout=timedelta(seconds=IDLE_SECONDS),
                tls_verify=self._certificates() if is_secure else wreq.CertStore(),
                tls_options=wreq.TlsOptions(curves_list=_CURVES, sigalgs_list=_SIGNATURES),
                http1_only=True,
                http1_options=wreq.Http1Options(
                    allow_spaces_after_header_name_in_responses=True,
                    allow_obsolete_multiline_headers_in_responses=True,
                ),
            )
        return self._clients[is_secure]

    def _find_route(self, url: str, *query: tuple[str, str]) -> tuple[str, str]:
        """The address as it is sent, and its proxy if it has one."""
        if not (query or self._proxies) and _NOTHING_TO_ESCAPE.fullmatch(url):
            return url, ""
        from yarl import URL

        # Left to wreq, a backslash would be a slash, and could lead to another host or path.
        address = URL(url).extend_query(query) if query else URL(url)
        proxy = self._proxies.get(address.scheme)
        if not proxy or _is_exempt(address, self._proxies.get("no", "")):
            return str(address), ""
        return str(address), proxy if "://" in proxy else f"http://{proxy}"

    def _certificates(self) -> "CertStore":
        """Those that Python trusts, and those of the bundles."""
        import ssl

        from wreq import CertStore

        context, named = ssl.create_default_context(), []
        # The variables often name one and the same file.
        bundles = {path: name for name in _CA_BUNDLES if (path := self._environ.get(name))}
        for path, name in bundles.items():
            try:
                # In a folder, OpenSSL finds them by names such as `5ad8a5d6.0`.
                for file in Path(path).glob("*.[0-9]") if Path(path).is_dir() else [Path(path)]:
                    context.load_verify_locations(file)
                    # The context lists only authorities, and not a server's own certificate.
                    bundle = file.read_text(encoding="latin-1")
                    named += re.findall(r"(?s)-+BEGIN CERT.*?END CERTIFICATE-+", bundle)
            except OSError as error:
                raise CannotEvaluate(f"{name} names no readable certificates: {error}") from None
        return CertStore(context.get_ca_certs(binary_form=True), named, default_paths=True)


def _unzipped(body: bytearray, most_bytes: int) -> bytearray:
    """A store of files sends them as they were saved, though no compression is asked for."""
    import gzip
    import io
    import zlib

    try:
        return bytearray(gzip.GzipFile(fileobj=io.BytesIO(body)).read(most_bytes))
    except (OSError, EOFError, zlib.error):
        raise NoResponse("broken", "its gzip body is broken") from None


def _is_exempt(url: "URL", no_proxy: str) -> bool:
    """By its name, with or without the port, or by an IP address or a range of them."""
    from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

    for entry in no_proxy.split(","):
        with suppress(ValueError):
            if ip_address(url.host or "") in ip_network(entry.strip(), strict=False):
                return True
    return bool(proxy_bypass_environment(f"{url.host_subcomponent}:{url.port}", {"no": no_proxy}))


def _explained(error: Exception, seconds: float, has_proxy: bool) -> NoResponse:
    """wreq's message is a dump of nested errors, and nothing else tells most of them apart."""
    import wreq

    source = str(error).partition(" source: ")[2]
    if not isinstance(error, wreq.ConnectionError | wreq.ProxyConnectionError | wreq.TlsError):
        if isinstance(error, wreq.TimeoutError) or "source: TimedOut" in str(error):
            return NoResponse("slow", f"no whole reply in {seconds:g} s")
        return NoResponse("broken", "the connection broke")
    words = re.search(r'\b(?:message|error|reason): "([^"]+)"', source)
    cause = words[1].replace("_", " ").lower() if words else "no connection"
    if "CERTIFICATE_VERIFY_FAILED" in source:
        why = "has expired, is for another name, or is from an authority that SSL_CERT_FILE lacks"
        return NoResponse("insecure", f"its certificate {why}")
    if "Ssl(ErrorStack(" in source:
        return NoResponse("insecure", f"the TLS handshake failed ({cause})")
    if "code: SYSCALL" in source:
        return NoResponse("unreachable", "it hung up during the TLS handshake")
    if "ProxyAuthRequired" in source:
        return NoResponse("unreachable", _WANTS_A_PASSWORD)
    return NoResponse("unreachable", f"{cause}, at the proxy" if has_proxy else cause)
