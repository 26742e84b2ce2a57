"""The certificate authority that an app trusts. Its key never leaves evalbot's process."""

import ssl
from contextlib import suppress
from functools import cache, lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import trustme


@cache
def _authority() -> "trustme.CA":
    import trustme

    return trustme.CA(organization_name="evalbot's sandbox")


def certificate() -> str:
    return _authority().cert_pem.bytes().decode()


@lru_cache(256)
def context_for(host: str) -> ssl.SSLContext:
    """Ends TLS as this host would. With a name that no certificate can hold, the client refuses."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    with suppress(ValueError):
        _authority().issue_cert(host).configure_cert(context)
    return context
