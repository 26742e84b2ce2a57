"""The pytest plugin that ends `scripts/test` with one line on what this machine left untested."""

from collections import Counter

from tests.support.needs import has_actionlint, has_real_data


def pytest_unconfigure(config):
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter is None or hasattr(config, "workerinput"):
        return
    skipped = reporter.stats.get("skipped", [])
    reasons = Counter(report.longrepr[2].removeprefix("Skipped: ") for report in skipped)
    line = f"{len(skipped)} skipped"
    if reasons:
        line += ": " + "; ".join(f"{why} ({count})" for why, count in reasons.most_common())
    extras = {"actionlint": has_actionlint(), "the real data in ../shared/data": has_real_data()}
    if absent := [name for name, is_there in extras.items() if not is_there]:
        line += f". Not cross-checked with {' or '.join(absent)}"
    reporter.write_line(f"{line}.")
