"""Text as GitHub-flavoured Markdown that shows it and does nothing else.

GitHub makes mentions, links and emoji from the rendered text, where a backslash cannot stop it.
It leaves code alone, so any word that is not plain goes into a code span.
"""

import html
import re
from collections.abc import Iterable

from evalbot.report.text import one_line, printable

_WORD = re.compile(r"(?:`[^`]*`|\S)+")
_QUOTED = re.compile(r"(?P<before>[(\"']*)`(?P<code>[^`]+)`(?P<after>(?:'s)?[)\"',.;:?]*)")
# The sentence's punctuation stays outside. Brackets that the word opens and closes are its own.
_PUNCTUATED = re.compile(
    r"(?P<before>\(?)(?P<code>(?:[^()]|\([^()]*\))+?)(?<![,.;:?])(?P<after>\)?[,.;:?]?)"
)
_PLAIN = re.compile(r"[(\"']*(?:[^\W_]|[%…])+(?:[-'.,/][^\W_]+)*[)\"',.;:?!]*")
_LINKED_BY_GITHUB = re.compile(r"(?i)www\.|\bgh-\d|\b(?=\d*[a-f])[0-9a-f]{7,40}\b|^\d+[.)]$")


class Markdown(str):
    """Already safe: the template writes it as it is."""

    __slots__ = ()


def code(text: str) -> Markdown:
    text = one_line(text) or " "
    ticks = "`" * (_longest_run(text) + 1)
    space = " " if len(ticks) > 1 else ""
    return Markdown(f"{ticks}{space}{text}{space}{ticks}")


def cell(text: str) -> Markdown:
    """A code span for a table, whose cells end at a pipe even inside one."""
    return Markdown(code(text).replace("|", "\\|"))


def tag(text: str) -> Markdown:
    """A code span for a line of HTML, such as a `<summary>`, where Markdown is not read."""
    return Markdown(f"<code>{html.escape(one_line(text))}</code>")


def block(text: str, language: str = "") -> Markdown:
    fence = "`" * max(3, _longest_run(text) + 1)
    return Markdown(f"{fence}{language}\n{printable(text)}\n{fence}")


def marked(pieces: Iterable[tuple[str, str]]) -> Markdown:
    """A line of a word diff, for a paragraph. Only the pieces that are `words` are evalbot's."""
    forms = {"same": "{}", "removed": "<del>{}</del>", "added": "<ins>{}</ins>"}
    parts = (text if kind == "words" else forms[kind].format(code(text)) for kind, text in pieces)
    return Markdown("".join(part if part == ":" else f" {part}" for part in parts).lstrip())


def prose(text: str) -> Markdown:
    """A message, in which `backticks` mark code."""
    return Markdown(_WORD.sub(_word, one_line(text)))


def _word(found: re.Match[str]) -> str:
    word = found[0]
    if quoted := _QUOTED.fullmatch(word):
        return f"{quoted['before']}{code(quoted['code'])}{quoted['after']}"
    if _PLAIN.fullmatch(word) and not _LINKED_BY_GITHUB.search(word):
        return word
    if parts := _PUNCTUATED.fullmatch(word):
        return f"{parts['before']}{code(parts['code'])}{parts['after']}"
    return code(word)


def _longest_run(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
