"""The `ignored` verdict."""

from collections.abc import Iterable, Mapping

from evalbot.results import EvalResult
from evalbot.spec.decisions import Answer
from evalbot.spec.evals import Eval
from evalbot.spec.project import Project


def heed_answers(
    results: Iterable[EvalResult], evals: Mapping[str, Eval], head: Project, trusted: Project | None
) -> list[str]:
    """Fingerprints what went wrong, and unblocks what `trusted` ignores. Returns warnings."""
    warnings = []
    for result in results:
        if result.outcome == "failed" or result.fit == "stale":
            from evalbot.assist.decisions import fingerprints

            result.fingerprint = fingerprints.of_eval(evals[result.key], head)
        if result.outcome == "failed":
            ignored = Answer(answer="ignore", fingerprint=result.fingerprint)
            if trusted and trusted.answers.get(result.key) == ignored:
                result.verdict, result.blocks = "ignored", False
            elif head.answers.get(result.key) == ignored:
                warnings.append(f"`{result.key}` is not ignored: a fork's answers do not count")
    return warnings
