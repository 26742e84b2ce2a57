"""Keeps the secrets that evalbot holds out of everything that it stores or shows."""

import json
import re
from urllib.parse import parse_qsl, quote, urlsplit

from evalbot.values import Json

MASK = "[redacted]"
# Masking a placeholder such as "none" would garble ordinary text.
SHORTEST_SECRET = 8
_SECRET_NAME = re.compile(r"auth|key|token|secret|passw|cookie|signature|credential", re.I)


class Redactor:
    def __init__(self) -> None:
        self._secrets: list[str] = []

    def add(self, secret: str) -> None:
        secret = secret.strip()
        if len(secret) >= SHORTEST_SECRET and secret not in self._secrets:
            spellings = {secret, quote(secret, safe=""), json.dumps(secret)[1:-1]}
            self._secrets = sorted({*self._secrets, *spellings}, key=len, reverse=True)

    def add_header(self, name: str, value: str) -> None:
        """Holds a credential header's value, with and without a scheme such as `Bearer`."""
        if _SECRET_NAME.search(name):
            self.add(value)
            self.add(value.strip().rpartition(" ")[2])

    def add_query(self, url: str) -> None:
        for name, value in parse_qsl(urlsplit(url).query):
            self.add_header(name, value)

    def text(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, MASK)
        return text

    def value(self, value: Json) -> Json:
        if not self._secrets:
            return value
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, list):
            return [self.value(item) for item in value]
        if isinstance(value, dict):
            return {self.text(key): self.value(item) for key, item in value.items()}
        return value
