"""Reads what the processes of an app noted of their footprints.

Each line is a fact, as a JSON list. An empty line ends the facts of a zygote's import.
"""

import functools
import json
import posixpath
import re
from collections import defaultdict

from evalbot.results.footprint import Footprint, union
from evalbot.sandbox.protocol import App

# A shell line that only starts Python or Node, and so reads no file by itself.
_ONE_INTERPRETER = re.compile(
    r"(cd [\w./-]+ *&& *)?(\w+=[\w./:-]* +)*(exec +)?"
    r"([\w./-]*/)?(python[\d.]*|node|(uvi|guni|hyper)corn|flask|fastapi|uvicorn|gunicorn|flask|fastapi|[\w-]+\.(py|[cm]?js))"
    r"""( +([\w./:=,@+-]|\$\w|"[^"`$]*"|"\$\w[^"`$]*"|'[^']*')+)* *"""
)
_NAMES = ("opened", "listed", "sought", "native", "unobserved")


def footprint_of(app: App, noted: str | None) -> Footprint:
    """What cannot be shown to be whole counts as not observed."""
    program = _program_of(app)
    try:
        parts = [_read(part) for part in (noted or "").split("\n\n")]
    except (ValueError, TypeError):
        parts = []
    is_whole = bool(parts) and (noted or "").startswith('["began"')
    is_plain = app.language != "command" or _ONE_INTERPRETER.fullmatch(app.entry.strip())
    if not (is_whole and is_plain and all(has_ended for _, has_ended in parts)):
        parts.append((Footprint(unobserved=frozenset({program})), True))
    return union(footprint for footprint, _ in parts)


def _program_of(app: App) -> str:
    if app.language != "command":
        return app.language
    words = [word for word in app.entry.split() if "=" not in word]
    return posixpath.basename(words[0]) if words else "sh"


@functools.lru_cache(maxsize=32)
def _read(text: str) -> tuple[Footprint, bool]:
    """Also whether each process that began has ended. Replays share their import's result."""
    lines: dict[str, defaultdict[str, set[int]]] = {
        kind: defaultdict(set) for kind in ("lines", "import_lines")
    }
    names: dict[str, set[str]] = {kind: set() for kind in (*_NAMES, "began", "ended")}
    for fact in json.loads(f"[{','.join(filter(None, text.split(chr(10))))}]"):
        match fact:
            case [str(kind), str(path), int(line)] if kind in lines:
                # Line 0 says that the file was loaded.
                lines[kind][path].update([line] if line > 0 else [])
            case [str(kind), str(name)] if kind in names:
                names[kind].add(name)
            case _:
                raise ValueError(fact)
    ran, imported = ({path: frozenset(n) for path, n in each.items()} for each in lines.values())
    found = Footprint(ran, imported, {}, **{kind: frozenset(names[kind]) for kind in _NAMES})
    return found, names["began"] <= names["ended"]
