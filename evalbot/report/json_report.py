"""The report for programs."""

import json

from evalbot.results import Report


def json_report(report: Report) -> str:
    """ASCII, on one line, with nothing in it that a GitHub Actions runner takes for a command."""
    return json.dumps(report.model_dump()).replace("##[", "##\\u005b")
