"""Reads and validates a version's files into a project."""

import posixpath
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import TypeVar, cast

from evalbot.documents.document import Document
from evalbot.errors import InvalidFiles, Problem
from evalbot.loading import name_slips
from evalbot.loading.formats import workflows_in
from evalbot.repo.repository import SETTINGS_FILES
from evalbot.repo.version import BadFile, Version, decoded
from evalbot.spec import references
from evalbot.spec.base import Spec
from evalbot.spec.credentials import note_credentials
from evalbot.spec.datasets.expansion import Eval
from evalbot.spec.datasets.reading import holds_cases
from evalbot.spec.decisions import ANSWERS_FILES, AnswersFile
from evalbot.spec.project import Project, is_visible, stem_of
from evalbot.spec.settings import Settings
from evalbot.spec.validation import validate_despite_slips

S = TypeVar("S", bound=Spec)

YAML_SUFFIXES = (".yaml", ".yml")


class Loader:
    """Parses a file once, however many of the versions that it loads hold it."""

    def __init__(
        self, left_out: Mapping[str, str] | None = None, hidden: Iterable[str] = ()
    ) -> None:
        """`left_out` has the files of workflows, by name, that are not read, nor their evals.

        `hidden` has the files that those evals would hide.
        """
        self._hidden = frozenset(hidden)
        self._left_out = left_out or {}
        self._documents: dict[tuple[str, bytes], Document] = {}
        self._sources: dict[tuple[str, str], Eval] = {}

    @property
    def leaves_some_out(self) -> bool:
        return bool(self._left_out)

    def load(
        self, version: Version, settings_from: Project | None = None, *, allow_slips: bool = False
    ) -> Project:
        """A file with a slip is read as it stands. The slip is a problem, unless it is allowed."""
        project = Project(version, hidden_files=self._hidden)
        self._load_settings(project)
        not_evals = project.settings.not_evals
        if settings_from:
            project.settings = settings_from.settings
        with _noting(project, project.settings_file):
            # A file of another name may hold more workflows than that one.
            unread = {path for name, path in self._left_out.items() if name == stem_of(path)}
            for path in version.glob(project.settings.workflows):
                if path not in unread and is_visible(path):
                    with _noting(project, path):
                        self._load_workflows(project, path)
        with _noting(project, "evals"):
            foreign = set(version.glob(not_evals))
            for path in self._eval_files(version):
                if path not in foreign and is_visible(path):
                    with _noting(project, path):
                        self._load_eval(project, path)
        if not allow_slips:
            project.problems += project.slips
        _note_workspaces(project)
        return project

    def _eval_files(self, version: Version) -> list[str]:
        if not self._left_out:
            return version.files("evals")
        below = (path for path in version.modes() if path.startswith("evals/"))
        return sorted(path for path in below if path.split("/", 2)[1] not in self._left_out)

    def _document(self, project: Project, path: str) -> Document:
        data = project.version.read_text_file(path)
        if (path, data) not in self._documents:
            self._documents[path, data] = Document(path, decoded(data, path))
        return self._documents[path, data]

    def _parse(self, project: Project, path: str, model: type[S]) -> tuple[Document, S]:
        document = self._document(project, path)
        spec, slips = document.once(validate_despite_slips, model)
        project.slips += slips
        return document, cast(S, spec)

    def _load_settings(self, project: Project) -> None:
        for count, path in enumerate(_settings_files(project)):
            with _noting(project, path):
                if count:
                    raise BadFile(f"`{project.settings_file}` exists too; keep one")
                project.settings_file, project.settings_are_valid = path, False
                document, project.settings = self._parse(project, path, Settings)
                project.settings_are_valid = True
                note_credentials(project.settings)
                project.slips += name_slips.in_settings(project.settings, document)
                project.problems += references.in_settings(
                    project.settings, document, project.version
                )

    def _load_workflows(self, project: Project, path: str) -> None:
        for workflow in workflows_in(self._document(project, path), project):
            if self._left_out.get(workflow.name) != path:
                self._require_unused(workflow.name, project)
                project.workflows[workflow.name] = workflow

    def _require_unused(self, name: str, project: Project) -> None:
        if name in self._left_out:
            raise BadFile(f"`{self._left_out[name]}` is the workflow `{name}` too")
        if name in project.workflows:
            raise BadFile(f"`{project.workflows[name].file}` is the workflow `{name}` too")

    def _load_eval(self, project: Project, path: str) -> None:
        if path in ANSWERS_FILES:
            if path != ANSWERS_FILES[0] and project.version.exists(ANSWERS_FILES[0]):
                raise BadFile(f"`{ANSWERS_FILES[0]}` exists too; keep one")
            project.answers = self._parse(project, path, AnswersFile)[1].answers
            return
        if not path.lower().endswith(YAML_SUFFIXES):
            if "." not in posixpath.basename(path) and project.version.link_target(path):
                raise BadFile("evals are not read from a linked folder; move them here")
            project.passed_over.append(path)
            return
        document = self._document(project, path)
        if document.once(holds_cases):
            return
        eval_id = posixpath.splitext(path.removeprefix("evals/"))[0]
        workflow, _, name = eval_id.partition("/")
        if not name:
            raise BadFile(f"move it into its workflow's folder: evals/<workflow>/{eval_id}.yaml")
        if eval_id in project.eval_sources:
            raise BadFile(f"`{project.eval_sources[eval_id].file}` is the eval `{eval_id}` too")
        key = path, document.text
        if key not in self._sources:
            self._sources[key] = Eval(eval_id, workflow, document)
        source = project.eval_sources[eval_id] = self._sources[key]
        project.evals |= {case.key: case for case in source.evals(project.version)}
        if answer_files := source.answer_files(project.version):
            project.hide(answer_files)
        project.slips += source.slips(project.version)
        project.slips += name_slips.in_eval(source, project)


def _note_workspaces(project: Project) -> None:
    """A YAML file of a workspace that is kept under evals/ is no faulty eval."""
    workspaces = {case.workspace for case in project.evals.values() if case.workspace}
    project.hide(frozenset().union(*{workspace.hidden for workspace in workspaces}))
    folders = {files for w in workspaces for files in (w.start, w.check_files)}
    theirs = {p for files in folders for p in files.paths.values() if p.startswith("evals/")}
    project.problems = [problem for problem in project.problems if problem.file not in theirs]


def _settings_files(project: Project) -> Iterator[str]:
    for path in SETTINGS_FILES:
        if project.version.link_target(path) or project.version.exists(path):
            yield path


@contextmanager
def _noting(project: Project, path: str) -> Iterator[None]:
    try:
        yield
    except InvalidFiles as error:
        project.problems += error.problems
    except BadFile as error:
        project.problems.append(Problem(path, 1, str(error)))
