"""The report for programs."""

import json

from evalbot.results import Result


def json_report(report: Result, stored: bytes | None = None) -> str:
    """`stored` is its JSON, if that has been made already."""
    return _harmless(stored.decode()) if stored else json_line(report.model_dump())


def json_line(value: object) -> str:
    """ASCII, on one line, with nothing in it that a GitHub Actions runner takes for a command."""
    return _harmless(json.dumps(value))


def _harmless(text: str) -> str:
    return text.replace("##[", "##\\u005b")
