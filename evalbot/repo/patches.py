"""Edits to text files as a unified diff that `git apply` takes."""

import difflib
import os
import re
from collections.abc import Iterator, Mapping

from evalbot.encoding import decode
from evalbot.repo.version import FILE, Version

_NEEDS_ESCAPE = re.compile(r'["\\\x00-\x1f\x7f\udc80-\udcff]')


def lines_of(text: str) -> list[str]:
    """A text's lines, with their endings. As for git, only a line feed ends a line."""
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def exact(data: bytes) -> str:
    """The text with its line endings and any byte-order mark, as a patch has to quote it."""
    saved = decode(data)
    return saved.mark + saved.text


def exact_text(version: Version, path: str) -> str | None:
    """A file's exact text. None if there is no such file."""
    return exact(version.read(path)) if version.exists(path) else None


def in_the_style_of(data: bytes, text: str) -> bytes:
    """What `Version.text` left out of a file, put back: its line endings and encoding."""
    saved = decode(data)
    return saved.encode(text.replace("\n", "\r\n") if "\r\n" in saved.text else text)


def unified_diff(version: Version, edits: Mapping[str, bytes | None], directory: str = "") -> str:
    """The edits as a diff.

    `directory` is the version's root as seen from the top of the git repository.
    """
    return "".join(
        line for path in sorted(edits) for line in _diff(version, path, edits[path], directory)
    )


def _diff(version: Version, path: str, data: bytes | None, directory: str) -> Iterator[str]:
    old, new = exact_text(version, path), None if data is None else exact(data)
    if old == new:
        return
    a, b = (_quoted(f"{side}/{directory}{path}") for side in "ab")
    yield f"diff --git {a} {b}\n"
    if old is None:
        yield f"new file mode {FILE}\n"
    elif new is None:
        yield f"deleted file mode {version.modes().get(path, FILE)}\n"
    # A tab shows where a name with spaces ends.
    end = "\t" if " " in a else ""
    names = "/dev/null" if old is None else a + end, "/dev/null" if new is None else b + end
    for line in difflib.unified_diff(lines_of(old or ""), lines_of(new or ""), *names):
        yield line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"


def _quoted(name: str) -> str:
    escaped = _NEEDS_ESCAPE.sub(lambda found: f"\\{os.fsencode(found[0])[0]:03o}", name)
    return name if escaped == name else f'"{escaped}"'
