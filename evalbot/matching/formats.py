"""The values of a schema's `format` that a check holds text to."""

import functools
import re
from collections.abc import Callable
from datetime import date
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from jsonschema import FormatChecker

# jsonschema checks any other only where some further package happens to be installed.
_BUILT_IN = ("date", "idn-hostname", "ipv4", "ipv6", "regex", "uuid")

_HOUR = r"(?:[01]\d|2[0-3]):[0-5]\d"
_TIME = rf"{_HOUR}:(?:[0-5]\d|60)(?:\.\d+)?(?:Z|[+-]{_HOUR})"
_LABEL = r"(?!-)[a-z\d-]{1,63}(?<!-)"
_ADDRESS = r"[^\s@]+@[^\s@]+"
_PATTERNS = {
    "date-time": rf"(?P<day>\d{{4}}-\d\d-\d\d)T{_TIME}",
    "time": _TIME,
    "email": _ADDRESS,
    "idn-email": _ADDRESS,
    "hostname": rf"(?=.{{1,253}}\Z){_LABEL}(?:\.{_LABEL})*\.?",
    "uri": r"[a-z][a-z\d+.-]*:(?:[\w.~:/?#\[\]@!$&'()*+,;=-]|%[\da-f]{2})*",
}
FORMATS = sorted([*_BUILT_IN, *_PATTERNS])


@functools.cache
def format_checker() -> "FormatChecker":
    from jsonschema import FormatChecker

    checker = FormatChecker(_BUILT_IN)
    for name, pattern in _PATTERNS.items():
        checker.checks(name, ValueError)(_matching(pattern))
    return checker


def _matching(pattern: str) -> Callable[[object], bool]:
    def is_valid(value: object) -> bool:
        if not isinstance(value, str):
            return True
        found = re.fullmatch(pattern, value, re.ASCII | re.IGNORECASE)
        if found and (day := found.groupdict().get("day")):
            date.fromisoformat(day)
        return found is not None

    return is_valid
