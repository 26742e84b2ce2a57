"""Writing evals and datasets for someone else: validated first, and only inside evals/."""

import posixpath
from dataclasses import dataclass

from evalbot.documents import editing
from evalbot.encoding import decode
from evalbot.errors import InvalidFiles, Problem, UsageError
from evalbot.loading.loader import Loader
from evalbot.plan.fit import fit_of
from evalbot.plan.warnings import warnings_about
from evalbot.repo.edits import Edits
from evalbot.repo.patched import Patched
from evalbot.repo.version import Version, decoded
from evalbot.spec.datasets.rows import jsonl_rows
from evalbot.spec.evals import CaseFile
from evalbot.spec.project import Project
from evalbot.spec.validation import validate_reading
from evalbot.values import JsonObject, to_json
from evalbot.wording import suggestion


@dataclass(frozen=True)
class Authored:
    file: str
    edits: Edits
    warnings: list[str]


def create_eval(version: Version, eval_id: str, text: str) -> Authored:
    path = _new_path(version, eval_id, (".yaml", ".yml"))
    return _validated(version, path, text.encode(errors="replace"))


def update_eval(version: Version, eval_id: str, text: str | None, keys: JsonObject) -> Authored:
    """Replaces the whole text, or sets top-level keys and keeps the rest. None removes a key."""
    if (text is None) == (not keys):
        raise UsageError("give either the whole new text or the keys to change")
    path = eval_file(version, eval_id)
    data = version.read(path) if text is None else text.encode(errors="replace")
    for key, value in keys.items():
        data = (
            editing.remove(data, [key]) if value is None else editing.set_value(data, [key], value)
        )
    return _validated(version, path, data)


def eval_file(version: Version, eval_id: str) -> str:
    """An eval's file, found by its name alone, so that an invalid eval can be read and mended."""
    paths = (path for path in version.files("evals") if path.endswith((".yaml", ".yml")))
    files = {posixpath.splitext(path.removeprefix("evals/"))[0]: path for path in paths}
    if "/" not in eval_id or eval_id not in files:
        raise UsageError(f"there is no eval `{eval_id}`{suggestion(eval_id, files)}")
    return _inside_evals(version, files[eval_id])


def create_dataset(version: Version, name: str, cases: list[JsonObject]) -> Authored:
    return _with_cases(version, _new_path(version, name, (".jsonl",)), b"", cases)


def add_case(version: Version, name: str, case: JsonObject) -> Authored:
    stem = f"evals/{_bare(name, ('.jsonl', '.csv', '.json'))}"
    path = _inside_evals(version, f"{stem}.jsonl")
    other = next(filter(version.exists, (f"{stem}.csv", f"{stem}.json")), None)
    if other and not version.exists(path):
        raise UsageError(f"only a JSONL dataset can be added to; edit `{other}` itself")
    return _with_cases(version, path, version.read(path), [case])


def _with_cases(version: Version, path: str, data: bytes, cases: list[JsonObject]) -> Authored:
    saved = decode(data)
    text, ending = saved.text, "\r\n" if "\r\n" in saved.text else "\n"
    if text and not text.endswith("\n"):
        text += ending
    added = "".join(to_json(case) + ending for case in cases)
    data = saved.encode(text + added.encode(errors="replace").decode())
    # No eval may name the file yet, so loading the project would not look at it.
    problems: list[Problem] = []
    seen = set()
    for row in jsonl_rows(path, decoded(data, path), problems):
        case_id = validate_reading(row.reading, CaseFile, row)[0].case_id
        if case_id is not None and case_id in seen:
            problems.append(row.problem(["case_id"], f"`{case_id}` is given twice"))
        seen.add(case_id)
    if problems:
        raise InvalidFiles(problems)
    return _validated(version, path, data)


def _validated(version: Version, path: str, data: bytes) -> Authored:
    """Refuses what would be invalid, stale or orphaned. Faults that were there before are left."""
    loader, edits = Loader(), {path: data}
    before, after = loader.load(version), loader.load(Patched(version, edits))
    if problems := [p for p in after.problems if p.file == path or p not in before.problems]:
        raise InvalidFiles(problems)
    touched = [
        case
        for key, case in after.evals.items()
        if key not in before.evals or before.evals[key].spec != case.spec
    ]
    for case in touched:
        if (reason := fit_of(case, after).reason) and not _was_unfit(case.key, before):
            raise InvalidFiles([case.document.problem(["step"], f"would not run: {reason}")])
    return Authored(path, dict(edits), warnings_about(after, (), touched))


def _was_unfit(key: str, project: Project) -> bool:
    return key in project.evals and fit_of(project.evals[key], project).status != "current"


def _new_path(version: Version, name: str, suffixes: tuple[str, ...]) -> str:
    parts = (bare := _bare(name, suffixes)).split("/")
    # `#` is where a case's name begins.
    if (
        len(parts) < 2
        or not name.isprintable()
        or "#" in name
        or any(p[:1] in ("", ".") for p in parts)
    ):
        raise UsageError(f"`{name}` is not a name such as WORKFLOW/NAME")
    paths = [_inside_evals(version, f"evals/{bare}{end}") for end in suffixes]
    if taken := next(filter(version.exists, paths), None):
        raise UsageError(f"`{taken}` exists already")
    return paths[0]


def _bare(name: str, suffixes: tuple[str, ...]) -> str:
    """A file's path may be given for its name."""
    stem, suffix = posixpath.splitext(name)
    name = stem if suffix in suffixes else name
    return name.removeprefix("evals/") if name.count("/") > 1 else name


def _inside_evals(version: Version, path: str) -> str:
    if version.resolve(path) != path:
        raise UsageError(f"`{path}` has to lie inside evals/, with no link or `..` on the way")
    return path
