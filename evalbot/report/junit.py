"""JUnit XML, in which a failure is whatever blocks."""

from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from evalbot.engine.gate import gaps
from evalbot.report import details, metrics
from evalbot.report.headline import standing
from evalbot.report.text import printable
from evalbot.results import EvalResult, Report

_COUNTED = {"failures": "failure", "errors": "error", "skipped": "skipped"}


def junit(report: Report) -> str:
    root = Element("testsuites", name="evalbot", time=f"{report.totals.seconds:.3f}")
    suites: dict[str, Element] = {}

    def add(suite: str, name: str, tag: str | None, message: str, text: str = "") -> Element:
        if suite not in suites:
            suites[suite] = SubElement(root, "testsuite", name=printable(suite))
        case = SubElement(
            suites[suite], "testcase", classname=printable(suite), name=printable(name)
        )
        if tag:
            SubElement(case, tag, message=printable(message)).text = printable(text)
        return case

    for result in report.evals:
        case = add(result.workflow, result.key, _tag(result), _message(result), _text(result))
        case.set("file", printable(report.directory + result.file))
        case.set("time", f"{result.usage.seconds:.3f}")
    for row in (row for row in report.metrics if row.asked and row.slice is None):
        tag = "failure" if row.blocks else "error" if row.head is None else None
        add("metrics", f"{row.eval}: {row.name}", tag, metrics.line(row))
    for problem in report.problems:
        add("files", f"{problem.file}:{problem.line}", "error", problem.message)
    if report.error:
        add("evalbot", report.command, "error", report.error)
    for gap in gaps(report):
        if gap.blocks:
            add(gap.kind, gap.subject, "failure", gap.why)

    for element in (root, *suites.values()):
        element.set("tests", str(len(element.findall(".//testcase"))))
        for attribute, tag in _COUNTED.items():
            element.set(attribute, str(len(element.findall(f".//{tag}"))))
    ElementTree.indent(root)
    return '<?xml version="1.0" encoding="utf-8"?>\n' + ElementTree.tostring(root, "unicode") + "\n"


def _tag(result: EvalResult) -> str | None:
    if result.blocks:
        return "failure"
    return {"passed": None, "error": "error"}.get(result.outcome or "", "skipped")


def _message(result: EvalResult) -> str:
    why = result.reason or ", ".join(check.name for check in details.bad_checks(result))
    return f"{standing(result)}: {why}".removesuffix(": ")


def _text(result: EvalResult) -> str:
    lines = []
    for check in details.bad_checks(result):
        lines.append(details.with_message(check))
        lines += details.comparison(check)
    return "\n".join(lines + details.call_lines(result.calls))
