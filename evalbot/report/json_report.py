"""The report for programs."""

import json

from evalbot.results import Result


def json_report(report: Result) -> str:
    return json_line(report.model_dump())


def json_line(value: object) -> str:
    """ASCII, on one line, with nothing in it that a GitHub Actions runner takes for a command."""
    return json.dumps(value).replace("##[", "##\\u005b")
