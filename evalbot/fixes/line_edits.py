"""A fix's edits as the report holds them, line by line, and back as whole files."""

import difflib
from collections.abc import Sequence

from evalbot.encoding import Decoded, decode
from evalbot.errors import UsageError
from evalbot.repo.edits import Edits
from evalbot.repo.patches import exact, exact_text, lines_of
from evalbot.repo.version import Version
from evalbot.results import LineEdit


def line_edits(version: Version, edits: Edits) -> list[LineEdit]:
    found = []
    for path, data in sorted(edits.items()):
        old, new = exact_text(version, path), None if data is None else exact(data)
        if old is None or new is None:
            found.append(LineEdit(path=path, line=1, old=old, new=new))
            continue
        before, after = lines_of(old), lines_of(new)
        found += (
            LineEdit(path=path, line=i + 1, old="".join(before[i:k]), new="".join(after[j:m]))
            for tag, i, k, j, m in difflib.SequenceMatcher(None, before, after).get_opcodes()
            if tag != "equal"
        )
    return found


def whole_files(version: Version, edits: Sequence[LineEdit]) -> Edits:
    """Refuses a version that does not hold the lines which the edits replace."""
    texts = {edit.path: exact_text(version, edit.path) for edit in edits}
    for edit in sorted(edits, key=lambda edit: -edit.line):
        texts[edit.path] = _edited(texts[edit.path], edit)
    return {
        path: None if text is None else _encoded(text, version, path)
        for path, text in texts.items()
    }


def _encoded(text: str, version: Version, path: str) -> bytes:
    codec = decode(version.read(path)).codec if version.exists(path) else "utf_8"
    return Decoded(text, codec).encode(text)


def _edited(text: str | None, edit: LineEdit) -> str | None:
    if text is None or edit.old is None or edit.new is None:
        if text == edit.old:
            return edit.new
    else:
        start = sum(map(len, lines_of(text)[: edit.line - 1]))
        if text.startswith(edit.old, start):
            return text[:start] + edit.new + text[start + len(edit.old) :]
    raise UsageError(f"{edit.path}:{edit.line} has changed since the fix was proven")
