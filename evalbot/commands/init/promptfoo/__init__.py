"""`init --from`: converts a promptfoo config into ordinary files, once."""

import os
import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from evalbot import loading
from evalbot.commands.init import Initialised, init
from evalbot.commands.init.promptfoo.conversion import Conversion
from evalbot.commands.init.promptfoo.entry import DATA_FILES, Source, Unconvertible, slug
from evalbot.commands.init.promptfoo.scripts import ADAPTER, adapter
from evalbot.commands.init.promptfoo.settings import Models, settings_file
from evalbot.commands.init.promptfoo.writing import as_file
from evalbot.commands.schema_files import schema_comment
from evalbot.errors import InvalidFiles, Problem, UsageError
from evalbot.loading.loader import YAML_SUFFIXES
from evalbot.repo.repository import Repository
from evalbot.spec.decisions import ANSWERS_FILES
from evalbot.spec.project import Project, stem_of
from evalbot.values import leaves
from evalbot.wording import plural

_OF_AN_EVAL = re.compile(r"""^(step|scope):|"(step|scope)" *:""", re.M)


@dataclass(frozen=True)
class Converted:
    summary: list[str]
    written: list[str]
    # Where the files do something else than the config did.
    notes: list[Problem]
    unconverted: list[Problem]
    next_steps: list[str]


def init_from(
    config: Path, root: Path, environ: Mapping[str, str], action: str | None
) -> tuple[Initialised, list[Problem]]:
    """What `init` did, and what of the config is not converted."""
    converted = convert(root, config, environ)
    done = init(root, environ, action)
    done.findings = [*converted.summary, *(f"note: {note}" for note in converted.notes)]
    done.written = [*converted.written, *done.written]
    done.kept = [path for path in done.kept if path not in converted.written]
    others = [step for step in done.next_steps if "`evalbot run" not in step]
    done.next_steps = [*converted.next_steps, *others]
    if converted.unconverted:
        todos = "Replace or delete each `todo` check. Until then its case is an error."
        done.next_steps.insert(0, todos)
    return done, converted.unconverted


def convert(root: Path, config: Path, environ: Mapping[str, str]) -> Converted:
    path = Path(os.path.relpath(config.absolute(), root)).as_posix()
    if not path.endswith(DATA_FILES):
        raise UsageError("--from takes a promptfoo config in YAML or JSON")
    with Repository(root) as repository:
        project = loading.load_with_problems(repository.working_tree())
        if not project.settings_are_valid:
            raise InvalidFiles(p for p in project.problems if p.file == project.settings_file)
        source = Source(project, path, environ)
        conversion = Conversion(source.read(path), _name_for(path), Models(project.settings))
        try:
            conversion.convert()
        except Unconvertible as error:
            raise InvalidFiles([*source.unconverted, error.problem]) from None
        files = _files(conversion, project, root)
    for name, data in files.items():
        try:
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(data)
            if data.startswith(b"#!"):
                (root / name).chmod(0o755)
        except OSError as error:
            raise UsageError(f"cannot write {name}: {error.strerror}") from None
    with Repository(root) as repository:
        invalid = set(loading.load_with_problems(repository.working_tree()).problems)
    unconverted = sorted({*source.unconverted, *invalid.difference(project.problems)})
    notes = {note.message: note for note in sorted(source.notes, reverse=True)}
    return Converted(
        _summary(conversion), list(files), sorted(notes.values()), unconverted, _next(conversion)
    )


def _name_for(config: str) -> str:
    """The workflow's: from the file's name where that says something, else from its folder."""
    own = re.sub("promptfoo[-_.]?(config)?", "", stem_of(config), flags=re.I)
    return slug(own) or slug(posixpath.basename(posixpath.dirname(config))) or "prompts"


def _files(conversion: Conversion, project: Project, root: Path) -> dict[str, bytes]:
    config, files = conversion.config.file, {}
    for name, content in conversion.files.items():
        if project.version.resolve(name) != name or os.path.lexists(root / name):
            raise UsageError(
                f"{name} is there already, so nothing was written; to convert {config} beside it, "
                "give the config another name"
            )
        first_line = "" if name.startswith("datasets/") else schema_comment(name)
        files[name] = (first_line + as_file(content, config)).encode()
    programs = dict(conversion.config.source.copies)
    for place, call in leaves(conversion.files):
        if place[-1] == "call" and (found := re.match(rf"{ADAPTER}\.(py|m[jt]s)", str(call))):
            programs[found[0]] = adapter(found[0])
    for name, data in programs.items():
        if project.version.resolve(name) != name:
            raise UsageError(f"{name} leads through a link, so nothing was written")
        # An earlier conversion's may have been edited since.
        if not os.path.lexists(root / name):
            files[name] = data
    foreign, setups = _not_evals(project), conversion.config.source.setups
    if settings := settings_file(project, conversion.models.added, foreign, setups):
        return {project.version.resolve(project.settings_file): settings} | files
    return files


def _not_evals(project: Project) -> list[str]:
    """promptfoo's own files are often kept under evals/."""
    return [
        path
        for path in sorted({problem.file for problem in project.problems} - {*ANSWERS_FILES})
        if path.startswith("evals/") and path.lower().endswith(YAML_SUFFIXES)
        if not _OF_AN_EVAL.search(project.version.text(path))
    ]


def _summary(done: Conversion) -> list[str]:
    counts = f"{plural(done.tests, 'test')} and {plural(done.prompts, 'prompt')}"
    lines = [f"Converted {counts} into {plural(done.cases, 'case')}."]
    if count := len(done.unchecked):
        lines.append(f"Without assertions, so checked only to succeed: {plural(count, 'test')}.")
    return lines


def _next(done: Conversion) -> list[str]:
    steps = [f"Run `evalbot run {' '.join(done.workflows)}` to replay the evals."]
    if done.model_names[1:]:
        flags = " ".join(f"--model {name}" for name in done.model_names)
        steps.append(f"To compare the models, add `{flags}`.")
    return steps
