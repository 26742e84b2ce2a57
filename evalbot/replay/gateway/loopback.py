"""An app's HTTP requests to ports of the loopback that nothing in its sandbox serves."""

from urllib.parse import urlsplit

from evalbot.matching.requests import HTTP_TOOL, LOOPBACK, LOOPBACK_HOSTS, fits_glob, host_in
from evalbot.replay.context import Replay
from evalbot.spec.egress import addresses_in, hosts_in

# Where OpenTelemetry sends to unless it is told otherwise.
TELEMETRY_PORT = 4318
_WEB_PORTS = {"http": 80, "https": 443}


def is_named(port: int, replay: Replay) -> bool:
    """Whether a stub, `egress` or a model names it. Any other may yet become the app's own."""
    settings = replay.project.settings
    urls = [str(stub.when.get("url", "")) for stub in replay.broker.stubs.get(HTTP_TOOL, [])]
    urls += [model.base_url or "" for model in settings.models.values()]
    urls += [address.url for address in addresses_in(settings.egress)]
    globs = [host_in(url) for url in urls]
    # A host of `egress` has all ports, unless it names one. `*` is meant for the internet.
    for host in map(str.lower, hosts_in(settings.egress)):
        globs += [host, f"{host}:*", f"[{host}]:*"] if host != "*" else []
    places = [f"{host}:{port}" for host in LOOPBACK_HOSTS]
    places += LOOPBACK_HOSTS if port in _WEB_PORTS.values() else ()
    return any(fits_glob(place, glob) for glob in globs if glob != "*" for place in places)


def port_of(origin: str) -> int | None:
    """None for any other host."""
    parts = urlsplit(origin)
    return parts.port or _WEB_PORTS.get(parts.scheme) if parts.hostname in LOOPBACK else None
