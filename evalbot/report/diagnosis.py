"""What `doctor` found, for a terminal."""

from evalbot.report.text import for_log
from evalbot.results.diagnosis import Diagnosis
from evalbot.wording import plural


def diagnosis_text(diagnosis: Diagnosis) -> str:
    lines = []
    for found in diagnosis.findings:
        lines.append(f"{found.state:8} {found.area:10} {found.message}")
        if found.remedy:
            lines.append(f"{'':19} → {found.remedy}")
    count = len(diagnosis.problems)
    lines += ["", f"{plural(count, 'problem')}." if count else "No problems."]
    return "\n".join(map(for_log, lines))
