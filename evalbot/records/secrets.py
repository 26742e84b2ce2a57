"""Finds secrets that nobody told evalbot about, by their shape or their name."""

import re
from collections.abc import Iterator

from evalbot.records.recorded import RecordedRun
from evalbot.redaction import MASK, SHORTEST_SECRET, Redactor
from evalbot.values import Json, is_number

_STAND_IN = "redacted-secret-"
_NAME = (
    r"(?:pass(?:word|wd|phrase|code)|pwd|secret|credentials?|authorization|cookie"
    r"|(?:api|access|private|secret|signing|encryption|auth)[_ -]?key"
    r"|(?<!page_)(?<!page)(?<!next_)(?<!next)token)"
)
_CREDENTIAL_KEY = re.compile(rf"{_NAME}$|^(?:pass|pin|otp|cvv|cvc)$", re.I)
_KEY_SHAPES = (
    r"sk-(?=[\w-]{0,200}[A-Z\d])[\w-]{16,}",
    r"[sr]k_(?:live|test)_\w{10,}",
    r"(?:gh[pousr]|github_pat|hf|npm|gsk|whsec|shpat)_(?=\w{0,200}[A-Z\d])\w{20,}",
    r"(?:glpat|xox[a-z]|xapp|xai|pypi)-(?=[\w-]{0,200}[A-Z\d])[\w-]{16,}",
    r"(?:AKIA|ASIA)[A-Z\d]{16}\b",
    r"(?:AIza|ya29\.)[\w-]{30,}",
    r"SG\.[\w-]{16,}\.[\w-]{16,}",
    r"eyJ[\w-]{6,}\.[\w-]{6,}\.[\w-]*",
)
# In each, the secret is the last group that matched.
_IN_TEXT = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        r"(?s)(-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*PRIVATE KEY-----|\Z))",
        rf"(?:(?<![\w-])|(?<=\\[nrt]))({'|'.join(_KEY_SHAPES)})",
        r"://[^\s/:@\"]{0,200}:([^\s/\"]{1,200})@",
        r"hooks\.slack\.com/services/([\w/]+)",
        r"\b(?:Bearer|Basic) (?=[\w.~+/=-]{0,200}[\d=])([\w.~+/=-]{8,})",
        rf"(?i){_NAME}(?:\": ?\"([^\"\\]+)\"|': ?'([^'\\]+)'|=([^\s&\"'\\;,]+))",
        rf"(?i){_NAME}(?::| is) (?=\S{{0,200}}\d)([^\s\"'\\,;]{{5,}}[^\s\"'\\,;.])",
    )
]
_SCHEME = re.compile(r"^(?:Bearer|Basic|Token) ")


class SecretMasker:
    """Gives each secret a stand-in of its own, the same wherever it shows."""

    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}
        # Long enough to be told from ordinary text when they show without their name.
        self._known: list[str] = []

    def mask(self, value: Json) -> Json:
        # Twice, since a secret may show in a text before the key that gives it away.
        self._walk(value, "")
        self._known = sorted(filter(_is_distinctive, self._numbers), key=len, reverse=True)
        return self._walk(value, "")

    def _walk(self, value: Json, key: str) -> Json:
        if isinstance(value, dict):
            return {self._text(k, ""): self._walk(item, k) for k, item in value.items()}
        if isinstance(value, list):
            return [self._walk(item, key) for item in value]
        if isinstance(value, str):
            return self._text(value, key)
        return self._number(value, key) if is_number(value) else value

    def _number(self, number: float, key: str) -> float:
        if not _CREDENTIAL_KEY.search(key) or abs(number) < 100:
            return number
        digits = len(str(int(abs(number))))
        return type(number)(10 ** (digits - 1) + self._number_of(str(number)))

    def _text(self, text: str, key: str) -> str:
        if text and _CREDENTIAL_KEY.search(key):
            return self._stand_in(text)
        for pattern in _IN_TEXT:
            text = "".join(self._pieces(pattern, text))
        for secret in self._known:
            if secret in text:
                text = text.replace(secret, self._stand_in(secret))
        return text

    def _pieces(self, pattern: re.Pattern[str], text: str) -> Iterator[str]:
        done = 0
        for found in pattern.finditer(text):
            start, end = found.span(found.lastindex or 0)
            yield text[done:start] + self._stand_in(text[start:end])
            done = end
        yield text[done:]

    def _stand_in(self, text: str) -> str:
        secret = _SCHEME.sub("", text)
        if re.fullmatch(rf"{_STAND_IN}\d+|{re.escape(MASK)}|", secret):
            return text
        return f"{text.removesuffix(secret)}{_STAND_IN}{self._number_of(secret)}"

    def _number_of(self, secret: str) -> int:
        return self._numbers.setdefault(secret, len(self._numbers) + 1)


def without_secrets(run: RecordedRun, redactor: Redactor | None = None) -> RecordedRun:
    """`redactor` holds the keys that evalbot itself used."""
    fields = run.model_dump()
    data = {name: fields[name] for name in ("trigger", "inputs", "steps", "scores", "error")}
    return RecordedRun(**fields | SecretMasker().mask((redactor or Redactor()).value(data)))


def _is_distinctive(secret: str) -> bool:
    is_mixed = not secret.isalpha() and not secret.isdigit()
    return len(secret) >= (6 if is_mixed else SHORTEST_SECRET + 2)
