"""Lends the token to a single git command, without writing it anywhere."""

import base64
from collections.abc import Mapping


def basic_credentials(token: str) -> str:
    return base64.b64encode(f"x-access-token:{token}".encode()).decode()


def fetch_environ(server_url: str, token: str, environ: Mapping[str, str]) -> dict[str, str]:
    """Git settings, after any that `environ` has, which apply to `server_url` alone."""
    if not token:
        return {}
    # The empty value drops a header that actions/checkout persisted: GitHub refuses two.
    headers = "", f"Authorization: Basic {basic_credentials(token)}"
    first = int(environ.get("GIT_CONFIG_COUNT", 0))
    settings = {"GIT_CONFIG_COUNT": str(first + len(headers))}
    for index, header in enumerate(headers, first):
        settings[f"GIT_CONFIG_KEY_{index}"] = f"http.{server_url}/.extraheader"
        settings[f"GIT_CONFIG_VALUE_{index}"] = header
    return settings
