"""A file or a step's text, cut into what can be reached: statements, and lines of text."""

import bisect
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

# What a text is, as far as its source tells:
# - prompt: meant for a model;
# - prose: may be;
# - phrase: too short to tell;
# - message: for a log, an error or a database;
# - docs: describes code, though a framework may send it to a model;
# - tool: describes a tool or a schema, and a framework sends all or some of it.
Use = Literal["prompt", "prose", "phrase", "message", "docs", "tool"]

# Stands in a text for each character that is no part of it, or that a value replaces.
HOLE = "\0"

_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|[nrt])")
_COMMENT = re.compile(r"\{#.*?#\}|\{\{!.*?\}\}", re.DOTALL)
# Jinja's and Handlebars' tags, with the word that says what each does.
_TAG = re.compile(r"\{%[-+]?\s*(\w+).*?%\}|\{\{~?\s*([#^/]|else\b).*?\}\}", re.DOTALL)
_VALUE = re.compile(
    r"\{\{.*?\}\}|\$?\{[^{}\s]*\}|\$[A-Za-z_]\w*|%(?:\(\w+\))?[.\d]*[sdrf]", re.DOTALL
)
_QUOTING = str.maketrans("'", '"', HOLE)
_OPENS = {"if", "for", "macro", "call", "#", "^"}
_CLOSES = {"endif", "endfor", "endmacro", "endcall", "/"}
_SENTENCE_OR_HOLE = re.compile(rf"{HOLE}+|(?<=[.!?])\s+")
_WITHOUT_SPACES = re.compile("[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]")


@dataclass(frozen=True)
class Statement:
    """Without the statements inside it. In a file of data, one value or line."""

    # The same for another layout, and for other words in its passages.
    key: str
    lines: tuple[int, ...]
    # It has run if one of these has.
    shown_by: tuple[int, ...]
    # The function that it defines or stands in.
    function: str | None = None
    is_signature: bool = False
    # It is not meant to run in a replay, as under `if TYPE_CHECKING`.
    is_optional: bool = False
    # Its parts that may be left out, and that have lines to themselves.
    arms: tuple["Statement", ...] = ()
    # What it gives to a keyword such as `instructions`: each a name, or "" for a text.
    instructions: tuple[str, ...] = ()
    # Outside any function: the variable that it sets, or whose member it sets or calls.
    subject: str | None = None

    def with_arms(self) -> list["Statement"]:
        return [self, *(part for arm in self.arms for part in arm.with_arms())]


@dataclass(frozen=True)
class Piece:
    """What one line has of one branch of a passage."""

    line: int
    # In the outline's `text`.
    start: int
    end: int
    key: str
    # What a model would get of it, whatever the values are. See `plain`.
    phrases: tuple[str, ...]
    # The branches of a template that it stands in, outermost first.
    branch: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Passage:
    """A string, strings that are joined, a template, or a file of text."""

    pieces: tuple[Piece, ...]
    use: Use
    # Of the variable, keyword or key that holds it.
    name: str = ""
    # None for a text that is a whole file or template.
    statement: Statement | None = None
    # It is there whether or not anything uses it: a module's constant, or a file of text.
    is_constant: bool = True

    @property
    def is_meant_for_a_model(self) -> bool:
        return self.use in ("prompt", "tool") or (self.use == "prose" and self.is_constant)

    @cached_property
    def words(self) -> str:
        return " ".join(phrase for piece in self.pieces for phrase in piece.phrases)


@dataclass
class Outline:
    text: str
    statements: list[Statement] = field(default_factory=list)
    passages: list[Passage] = field(default_factory=list)

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(found.end() for found in re.finditer("\n", self.text))]

    def line_at(self, offset: int) -> int:
        return bisect.bisect_right(self._line_starts, offset)

    def pieces(self, start: int, content: str) -> tuple[Piece, ...]:
        """Of the text that begins at `start`. `content` is that text, with its holes."""
        written = _COMMENT.sub(_holes, self.text[start : start + len(content)])
        content = _COMMENT.sub(_holes, content)
        fixed = _VALUE.sub(_holes, _TAG.sub(_holes, content))
        found = []
        for begin, end, branch in _branches(content):
            for line in re.compile(r"[^\n]+").finditer(content, begin, end):
                if bare := line[0].strip(f"{HOLE} \t"):
                    first = line.start() + line[0].index(bare)
                    last = first + len(bare)
                    key = " ".join(written[first:last].translate(_QUOTING).split())
                    parts = map(plain, _SENTENCE_OR_HOLE.split(fixed[first:last]))
                    at = self.line_at(start + first), start + first, start + last
                    found.append(Piece(*at, key, tuple(filter(None, parts)), branch))
        return tuple(found)


def plain(text: str) -> str:
    """Its words alone, so that wrapping, indentation, escapes and quoting make no difference."""
    text = _ESCAPE.sub(lambda found: chr(int(found[1] or found[2] or "20", 16)), text)
    return " ".join(re.findall(r"[^\W_]+", text.casefold()))


def length_of(text: str) -> int:
    """In words."""
    words = sum(any(map(str.isalpha, word)) for word in text.replace(HOLE, " ").split())
    return words + len(_WITHOUT_SPACES.findall(text)) // 2


def _holes(found: re.Match[str]) -> str:
    return re.sub(r"[^\n]", HOLE, found[0])


def _branches(content: str) -> Iterator[tuple[int, int, tuple[int, ...]]]:
    """The stretches of a template. A condition belongs to the branch that evaluates it."""
    done = 0
    branch: tuple[int, ...] = ()
    for tag in _TAG.finditer(content):
        yield done, tag.start(), branch
        word, done = tag[1] or tag[2], tag.end()
        if word in _CLOSES or word in ("else", "elif"):
            branch = branch[:-1]
        if word not in _CLOSES and word != "else":
            yield tag.start(), done, branch
        if word in _OPENS or word in ("else", "elif"):
            branch = (*branch, done)
    yield done, len(content), branch
