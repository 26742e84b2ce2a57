"""The report for programs."""

import json
from collections.abc import Iterator

from evalbot.results import Result
from evalbot.results.dumping import json_pieces


def json_report(report: Result) -> str:
    return "".join(json_report_pieces(report))


def json_report_pieces(report: Result) -> Iterator[str]:
    return map(_without_commands, json_pieces(report))


def json_line(value: object) -> str:
    """ASCII, on one line, with nothing in it that a GitHub Actions runner takes for a command."""
    return _without_commands(json.dumps(value))


def _without_commands(text: str) -> str:
    return text.replace("##[", "##\\u005b")
