"""Everything that one version of a repository says, read and validated."""

import posixpath
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import TypeVar
from weakref import WeakKeyDictionary

from msgspec import Struct, field

from evalbot.errors import CannotEvaluate, Problem, UsageError
from evalbot.repo.repository import SETTINGS_FILES
from evalbot.repo.secret_files import is_secret_file
from evalbot.repo.version import LINK, BadFile, Version
from evalbot.spec.datasets.expansion import Eval
from evalbot.spec.decisions import Answer
from evalbot.spec.evals import Case
from evalbot.spec.settings import Model, Settings
from evalbot.spec.workflow import Workflow
from evalbot.spec.workspace import is_app_file
from evalbot.wording import suggestion

T = TypeVar("T")


class Project(Struct, eq=False, dict=True, weakref=True):
    """Holds what is valid; `problems` names the rest."""

    version: Version
    settings: Settings = field(default_factory=Settings)
    settings_file: str = SETTINGS_FILES[0]
    settings_are_valid: bool = True
    workflows: dict[str, Workflow] = field(default_factory=dict)
    # By key, one for each case; and the files that they come from, by id.
    evals: dict[str, Case] = field(default_factory=dict)
    eval_sources: dict[str, Eval] = field(default_factory=dict)
    answers: dict[str, Answer] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)
    # Mistakes that leave a file valid, such as text that a `#` cuts off.
    slips: list[Problem] = field(default_factory=list)
    # The files below evals/ that are not YAML.
    passed_over: list[str] = field(default_factory=list)
    # What would give an answer or a hidden check away. No step and no model is given these.
    hidden_files: frozenset[str] = frozenset()
    # `--model`: every step and app asks this one. Judges and simulated people do not.
    forced_model: Model | None = None

    def step_model(self, name: str | None = None) -> Model:
        """The one that a step gets, if it asks for this."""
        return self.forced_model or self.settings.model(name)

    @cached_property
    def artifact_files(self) -> dict[str, list[str]]:
        by_slug: dict[str, list[str]] = {}
        for path in filter(is_visible, self.version.files("artifacts")):
            by_slug.setdefault(stem_of(path), []).append(path)
        return by_slug

    def workflow_named(self, name: str) -> Workflow:
        """For a name that a user typed."""
        if name not in self.workflows:
            raise UsageError(f"there is no workflow `{name}`{suggestion(name, self.workflows)}")
        return self.workflows[name]

    def hide(self, paths: Iterable[str]) -> None:
        self.hidden_files = self.hidden_files.union(paths)
        vars(self).pop("_app_files", None)

    def take_prices_of(self, other: "Project") -> None:
        """For the models that both name, since an edited `price` makes nothing cheaper."""
        models = dict(self.settings.models)
        for name, ours in self.settings.models.items():
            place = ours.vendor, ours.base_url, ours.model
            alike = {
                key: theirs.price
                for key, theirs in other.settings.models.items()
                if (theirs.vendor, theirs.base_url, theirs.model) == place
            }
            if alike:
                price = alike.get(name, next(iter(alike.values())))
                models[name] = ours.model_copy(update={"price": price})
        self.settings = self.settings.model_copy(update={"models": models})

    def app_files(self) -> list[str]:
        """The paths that are copied into a sandbox for own code, sorted.

        A link is among them only if it leads to one of the others, or to a folder of them.
        """
        return self._app_files

    @cached_property
    def _app_files(self) -> list[str]:
        version = self.version
        listed = version.modes().items()
        modes = {
            path: mode
            for path, mode in listed
            if is_app_file(path)
            and path not in self.hidden_files
            and not is_secret_file(version, path)
        }
        links = {path for path, mode in modes.items() if mode == LINK}
        plain = modes.keys() - links

        def leads_to_app(link: str) -> bool:
            try:
                real = version.resolve(link)
            except BadFile:
                return False
            return real in plain or any(path.startswith(f"{real}/") for path in plain)

        return sorted(plain.union(filter(leads_to_app, links)))

    def artifact(self, slug: str) -> str:
        first, *others = self.artifact_files[slug]
        if others:
            raise CannotEvaluate(f"`{first}` and `{others[0]}` are both the artifact `{slug}`")
        try:
            return self.version.text(first)
        except BadFile as error:
            raise CannotEvaluate(str(error)) from None


def once_per_project(compute: Callable[[Project], T]) -> Callable[[Project], T]:
    """A cache that lets a project go, for what all of its steps share."""
    known: WeakKeyDictionary[Project, T] = WeakKeyDictionary()

    def cached(project: Project) -> T:
        if project not in known:
            known[project] = compute(project)
        return known[project]

    return cached


def stem_of(path: str) -> str:
    return posixpath.splitext(posixpath.basename(path))[0]


def is_visible(path: str) -> bool:
    """Editors and operating systems leave files such as `.#refund.yaml` and `._refund.yaml`."""
    return not posixpath.basename(path).startswith(".")
