"""A dataset's own names for its columns, and the `columns` to offer where an eval has none."""

import re
from collections.abc import Collection, Iterable, Mapping

from evalbot.errors import InvalidFiles, Problem
from evalbot.spec.datasets.references import FROM
from evalbot.values import Json, JsonObject, leaves, to_json

AS_TEXT = ":text"
# By a column's name, the path that it fills. None leaves it out.
Columns = Mapping[str, str | None]

_IDS = ("id", "test_id", "test_case_id", "case")
# The likeliest first: beside Ragas's `ground_truth`, an `answer` is what some model once said.
_ANSWERS = (
    "expected.*",
    "ground_?truths?",
    "reference(_answer|_output)?",
    "(ideal|gold|golden|correct|target).*",
    "answer|label|output",
)


def _folded(name: str) -> str:
    return "_".join(re.split(r"[\s_-]+", name.casefold().strip()))


def path_of(name: str, columns: Columns) -> str | None:
    """A sheet's header is often retyped, so its capitals and spaces do not count."""
    if not columns or name in columns:
        return columns.get(name, name)
    return next((path for own, path in columns.items() if _folded(own) == _folded(name)), name)


def keys_in(path: str) -> tuple[str, ...]:
    return tuple(path.removesuffix(AS_TEXT).split("."))


def mapped(data: Json, columns: Columns, file: str, line: int) -> Json:
    """A row of JSON or YAML, with each of its values where `columns` puts it."""
    if not (columns and isinstance(data, dict)):
        return data
    case: JsonObject = {}
    for name, value in data.items():
        if (path := path_of(name, columns)) is None:
            continue
        *above, last = (name,) if path == name else keys_in(path)
        inner: Json = case
        for key in above:
            if isinstance(inner, dict):
                # A copy, since the mapping may be the row's own.
                held = inner.get(key, {})
                inner[key] = dict(held) if isinstance(held, dict) else held
                inner = inner[key]
        if not isinstance(inner, dict) or last in inner:
            message = f"`{path}` is given twice, or both whole and in parts; see `columns`"
            raise InvalidFiles([Problem(file, line, message)])
        inner[last] = value
    return case


def offer(unknown: Collection[str], known: Iterable[str], eval_keys: JsonObject) -> str:
    """The eval's `columns` with a guess at each unknown one, as a line of YAML."""
    own: dict[str, str | None] = dict(eval_keys.get("columns") or {})
    taken = {".".join(keys_in(path)) for path in known}
    read = [v for place, v in leaves(eval_keys) if place[-1:] == (FROM,) and isinstance(v, str)]
    slugs = {name: re.sub(r"\W+", "_", name.casefold()).strip("_") or "column" for name in unknown}
    guesses = {}
    for name, slug in slugs.items():
        if slug in _IDS and "case_id" not in taken:
            guesses[name] = "case_id"
        elif alike := [path for path in read if path.rpartition(".")[2] == slug]:
            guesses[name] = alike[0]
        taken.update(guesses.values())
    rest = [name for name in unknown if name not in guesses]
    answers = [name for kind in _ANSWERS for name in rest if re.fullmatch(kind, slugs[name])]
    wanted = [path for path in read if path.startswith("expected") and path not in taken]
    if answers:
        guesses[answers[0]] = wanted[0] if wanted else f"expected.{slugs[answers[0]]}"
    own |= {name: guesses.get(name, f"inputs.{slugs[name]}") for name in unknown}
    pairs = (f"{_quoted(name)}: {_quoted(path) if path else 'null'}" for name, path in own.items())
    return "say in the eval what each column is: columns: {" + ", ".join(pairs) + "}"


def _quoted(text: str) -> str:
    return text if re.fullmatch(r"[^\W\d][\w.]*", text) else to_json(text)
