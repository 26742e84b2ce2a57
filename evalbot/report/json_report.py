"""The report for programs."""

import json

from evalbot.results import Result
from evalbot.results.dumping import json_pieces


def json_report(report: Result) -> str:
    return "".join(map(without_commands, json_pieces(report)))


def json_line(value: object) -> str:
    """ASCII, on one line, with nothing in it that a GitHub Actions runner takes for a command."""
    return without_commands(json.dumps(value))


def without_commands(text: str) -> str:
    return text.replace("##[", "##\\u005b")
