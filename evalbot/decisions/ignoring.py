"""The `ignored` verdict."""

from collections.abc import Iterable, Mapping

from evalbot.results import EvalResult
from evalbot.spec.evals import Case
from evalbot.spec.project import Project


def heed_answers(
    results: Iterable[EvalResult], evals: Mapping[str, Case], head: Project, trusted: Project | None
) -> list[str]:
    """Fingerprints what went wrong, and marks what `trusted` ignores. Returns warnings."""
    warnings = []
    for result in results:
        # Also where the failure could not be compared with the base.
        has_failed = result.outcome == "failed" or (
            result.outcome == "error" and any(c.outcome == "failed" for c in result.checks)
        )
        if has_failed or result.fit == "stale":
            from evalbot.decisions import fingerprints

            result.fingerprint = fingerprints.of_eval(evals[result.key], head)
        if has_failed:
            if trusted and _ignores(trusted, result):
                result.outcome, result.verdict = "failed", "ignored"
            elif _ignores(head, result):
                warnings.append(f"`{result.key}` is not ignored: a fork's answers do not count")
    return warnings


def _ignores(project: Project, result: EvalResult) -> bool:
    given = project.answers.get(result.key)
    return given is not None and (given.answer, given.fingerprint) == ("ignore", result.fingerprint)
