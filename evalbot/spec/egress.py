"""The addresses that a replay may really read from."""

import fnmatch
import re
from collections.abc import Sequence
from typing import Annotated, Any
from urllib.parse import unquote, urlsplit

from pydantic import BeforeValidator, Field, field_validator

from evalbot.matching.requests import fits_glob
from evalbot.spec.base import HeaderName, HeaderValue, Name, ScalarText, Spec


class Address(Spec):
    """An entry of `egress`. The values that it adds are templates over `env`."""

    url: Name = Field(
        description="A scheme, host and path, such as `https://api.example/v1/*`. Without a path, "
        "it stands for every path."
    )
    headers: dict[HeaderName, HeaderValue] = Field(
        default_factory=dict, description="Headers to add, outside the sandbox."
    )
    query: dict[str, ScalarText] = Field(
        default_factory=dict, description="Query parameters to add, outside the sandbox."
    )
    body: dict[str, ScalarText] = Field(
        default_factory=dict,
        alias="json",
        description="Fields to add to a JSON body, outside the sandbox.",
    )
    read_only: bool = Field(
        default=False, description="If true, a POST to it changes nothing, and is delivered too."
    )

    @field_validator("url")
    @classmethod
    def _is_an_address(cls, url: str) -> str:
        if not re.fullmatch(r"https?://((\*\.)?[\w.-]+|\[[\da-f:]+\])(:\d{1,5})?(/[^?#\s]*)?", url):
            raise ValueError("must be an address without a query, such as `https://api.example/*`")
        return url

    def covers(self, url: str) -> bool:
        own, path = urlsplit(self.url), unquote(urlsplit(url).path) or "/"
        host, port = _place(self.url)
        return (
            url.startswith(f"{own.scheme}://")
            and fits_glob(_place(url)[0], host)
            and _place(url)[1] == port
            # A server may take `/search/../delete` to be `/delete`.
            and ".." not in re.split(r"[/\\;]", path)
            and fits_glob(path, unquote(own.path) or "*")
        )


def _host_or_address(entry: Any) -> Any:
    """Decides here, or a fault would be reported once for each of the two."""
    if isinstance(entry, dict | Address):
        return Address.model_validate(entry)
    if not (entry and isinstance(entry, str)) or "/" in entry:
        host = urlsplit(str(entry)).hostname or "a.example"
        raise ValueError(f"takes host names, such as `{host}`, or mappings with a `url`")
    return entry


Egress = Annotated[Name | Address, BeforeValidator(_host_or_address)]


def addresses_in(egress: Sequence[str | Address]) -> list[Address]:
    return [entry for entry in egress if isinstance(entry, Address)]


def hosts_in(egress: Sequence[str | Address]) -> list[str]:
    return [entry for entry in egress if isinstance(entry, str)]


def names_its_host(egress: Sequence[str | Address], url: str) -> bool:
    host, port = _place(url)
    if ":" in host and {f"[{host}]", f"[{host}]:{port}"} & set(map(str.lower, hosts_in(egress))):
        return True
    names = host, f"{host}:{port}"
    return any(fnmatch.fnmatchcase(n, entry.lower()) for n in names for entry in hosts_in(egress))


def _place(url: str) -> tuple[str, int | None]:
    """By the client's own parser, so that the host that is checked is the host that is reached."""
    from yarl import URL

    parsed = URL(url)
    return parsed.host or "", parsed.port
