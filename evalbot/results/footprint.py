"""What a replay touched. It is held in memory only: no report or recorded run has one."""

from collections.abc import Iterable, Mapping

from msgspec import Struct, field

# Line numbers, from 1.
Lines = Mapping[str, frozenset[int]]


class Footprint(Struct, frozen=True):
    """Paths are those of `Project.app_files`, and the top folder is "".

    A line has run if code on it has. Python names no line for the rest of a long string, for a
    function's docstring, or for `else:`, so ask about a statement and not about each line.
    """

    # By file, what ran outside any import. A script's own top level is here too.
    lines: Lines = field(default_factory=dict)
    # By file, what ran while a module was imported. Each file of code that was loaded is a key.
    import_lines: Lines = field(default_factory=dict)
    # By the source of a step's inline code, its lines that ran.
    inline_lines: Lines = field(default_factory=dict)
    # Read as data, or looked for. A file that was looked for may not exist.
    opened: frozenset[str] = frozenset()
    listed: frozenset[str] = frozenset()
    # The last part of each name by which Python looked for a module, where the app has some.
    sought: frozenset[str] = frozenset()
    # Compiled libraries that may have read any file unobserved.
    native: frozenset[str] = frozenset()
    # What ran unobserved, such as "ruby". It may have run or read any file.
    unobserved: frozenset[str] = frozenset()
    # Each text in each request to a model: messages, tools' descriptions and schemas alike.
    sent: frozenset[str] = frozenset()
    # The tools that a model was offered, as the request names them.
    offered: frozenset[str] = frozenset()

    def __or__(self, other: "Footprint") -> "Footprint":
        return Footprint(
            _merged(self.lines, other.lines),
            _merged(self.import_lines, other.import_lines),
            _merged(self.inline_lines, other.inline_lines),
            self.opened | other.opened,
            self.listed | other.listed,
            self.sought | other.sought,
            self.native | other.native,
            self.unobserved | other.unobserved,
            self.sent | other.sent,
            self.offered | other.offered,
        )

    def ran(self, path: str) -> frozenset[int]:
        """The file's lines that ran, at import or later."""
        return self.lines.get(path, frozenset()) | self.import_lines.get(path, frozenset())


def union(footprints: Iterable[Footprint]) -> Footprint:
    whole = Footprint()
    for footprint in footprints:
        whole |= footprint
    return whole


def _merged(first: Lines, second: Lines) -> Lines:
    """Shares what it can, since most replays of an app have the same imports."""
    if not (first and second) or first is second:
        return first or second
    merged = dict(first)
    for path, lines in second.items():
        merged[path] = merged[path] | lines if path in merged else lines
    return merged
