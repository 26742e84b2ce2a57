"""The pull-request comment."""

import functools
from collections.abc import Iterable, Mapping

import jinja2

from evalbot.engine.gate import gaps
from evalbot.report import behaviour, classes, coverage, details, fixes, metrics, step_diffs
from evalbot.report.grouping import WORST_CASES_SHOWN, Group, failing, groups, told_once
from evalbot.report.headline import headline, standing, tone_of
from evalbot.report.markdown_text import Markdown, block, cell, code, marked, prose, tag
from evalbot.results import Report, Tally
from evalbot.wording import plural, shorten

MARKER = "<!-- evalbot -->"
COMMENT_LIMIT = 65_536

_ICONS = {"good": "✅", "bad": "❌", "doubtful": "⚠️", "neutral": "⚪"}
# Lines of each list and failures in full, tried in turn until the comment fits.
_SIZES = ((200, 25), (50, 10), (20, 3), (5, 1), (1, 0))


def marker(name: str | None = None) -> str:
    """The comment's first line, by which it is found again."""
    return f"<!-- evalbot:{name} -->" if name else MARKER


def comment(
    report: Report,
    *,
    limit: int = COMMENT_LIMIT,
    link: str | None = None,
    head: str | None = None,
    name: str | None = None,
    key_advice: str | None = None,
    commands: Markdown | None = None,
) -> str:
    """At most `limit` bytes. `link` leads to the whole report; `head` is the commit to name.

    `name` tells several checks apart, and `key_advice` replaces the advice to add a secret.
    `commands` says what a reader can type in reply.
    """
    grouped = groups(report)
    facts = {
        "report": report,
        "headline": headline(report),
        "attention": [group for group in grouped if not group.is_plain_pass],
        "passes": [group for group in grouped if group.is_plain_pass],
        "failures": failing(grouped),
        "told_once": told_once,
        "gaps": gaps(report),
        "coverage": coverage.summary(report),
        "misfits": details.misfits(report),
        "worst_cases": WORST_CASES_SHOWN,
        "errors": list(details.errors_by_reason(report).items()),
        "link": link and Markdown(link),
        "head": head or report.head,
        "marker": Markdown(marker(name)),
        "check_name": name,
        "key_advice": key_advice,
        "commands": commands,
    }
    return fitted("comment.md.jinja", facts, _SIZES, limit)


def fitted(
    file: str, facts: Mapping[str, object], sizes: Iterable[tuple[int, int]], limit: int
) -> str:
    """The template at the first of the sizes that fits in `limit` bytes, else at the last."""
    for rows, in_full in sizes:
        text = _template(file).render(facts, rows=rows, in_full=in_full)
        if len(text.encode()) <= limit:
            break
    return text


def _tally(tally: Tally) -> str:
    if not tally.taken:
        return "–"  # noqa: RUF001
    icon = "✅" if tally.passed == tally.taken else "⚠️" if tally.passed else "❌"
    return f"{icon} {tally.passed}/{tally.taken}" if tally.taken > 1 else icon


def _head_cell(group: Group) -> Markdown:
    result = group.worst
    word, head = standing(result), result.samples.head
    if result.fit != "current" and result.state == "on":
        word = "not run"
    counts = f" {head.passed}/{head.taken}" if head.taken > 1 else ""
    if group.is_dataset:
        word, counts = group.counts, ""
    word = f"**{word}**" if group.tone == "bad" else word
    return Markdown(f"{_ICONS[group.tone]}{counts} {word}")


@functools.cache
def _template(file: str) -> jinja2.Template:
    environment = jinja2.Environment(
        # Whatever the template does not mark as Markdown is text.
        finalize=lambda value: (
            value if isinstance(value, Markdown) else prose(shorten(str(value), 1000))
        ),
        loader=jinja2.PackageLoader("evalbot.report", ""),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "code": lambda text: code(shorten(text, 300)),
        "cell": lambda text: cell(shorten(text, 300)),
        "tag": lambda text: tag(shorten(text, 300)),
        "block": lambda lines, language="": block("\n".join(lines), language),
        "icon": lambda tone: Markdown(_ICONS[tone]),
        "tally": lambda tally: Markdown(_tally(tally)),
        "marked": marked,
        "own": Markdown,
        "head_cell": _head_cell,
        "standing": standing,
        "tone": tone_of,
        "plural": plural,
    }
    return environment.get_template(
        file,
        None,
        {
            "behaviour": behaviour,
            "classes": classes,
            "details": details,
            "fixes": fixes,
            "metrics": metrics,
            "step_diffs": step_diffs,
        },
    )
