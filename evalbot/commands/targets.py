"""Which evals a `run` is about: selected, in a batch, on another dataset, or one-off."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from msgspec import Struct

from evalbot.documents.document import Document
from evalbot.errors import InvalidFiles, UsageError
from evalbot.limits import LARGEST_TEXT_MIB, read_within
from evalbot.loading import name_slips
from evalbot.loading.loader import YAML_SUFFIXES
from evalbot.plan.selectors import is_named, pick
from evalbot.repo.version import BadFile, decoded
from evalbot.spec.datasets.expansion import Eval
from evalbot.spec.datasets.reading import Dataset
from evalbot.spec.evals import Case
from evalbot.spec.project import Project
from evalbot.wording import suggestion


class Targets(Struct, frozen=True, dict=True):
    selectors: Sequence[str] = ()
    batch: str | None = None
    dataset: Path | None = None
    # Where a selector may be a file of a one-off eval. None where others write the selectors.
    files_from: Path | None = None

    def evals(self, project: Project) -> list[Case]:
        if self.batch is not None:
            if self.selectors or self.dataset:
                raise UsageError("--batch takes no selectors, and no --dataset")
            return _of_batch(self.batch, project)
        if not self.selectors:
            return self._on_dataset(pick(project, ()), project)
        wanted = {e.key: e for s in self.selectors for e in self._selected(s, project)}
        in_order = {key: wanted[key] for key in project.evals if key in wanted and not self.dataset}
        return list((in_order | wanted).values())

    def _selected(self, selector: str, project: Project) -> list[Case]:
        """`pick` knows no case of a one-off eval or of `--dataset`."""
        name, _, case = selector.partition("#")
        if path := self._one_off(selector, project):
            name, case = selector, ""
        if path := path or self._one_off(name, project):
            evals = self._evals_of(_one_off_source(name, path, project), project)
        elif self.dataset:
            evals = self._on_dataset(pick(project, [name]), project)
        elif selector in project.evals:
            # pytest names thousands, and `pick` goes through all evals for each.
            return [project.evals[selector]]
        else:
            return pick(project, [selector])
        if not case:
            return evals
        if found := [e for e in evals if e.case_id == case or fnmatchcase(e.case_id or "", case)]:
            return found
        raise UsageError(
            f"no case matches `{selector}`{suggestion(selector, (e.key for e in evals))}"
        )

    def _on_dataset(self, evals: list[Case], project: Project) -> list[Case]:
        if self._dataset is None:
            return evals
        sources = (project.eval_sources[name] for name in dict.fromkeys(e.id for e in evals))
        return [e for source in sources for e in self._evals_of(source, project)]

    def _evals_of(self, source: Eval, project: Project) -> list[Case]:
        evals = source.evals(project.version, self._dataset)
        slips = source.slips(project.version, self._dataset)
        if slips := [*slips, *name_slips.in_eval(source, project, self._dataset)]:
            raise InvalidFiles(slips)
        project.hide(source.answer_files(project.version, self._dataset))
        return evals

    @cached_property
    def _dataset(self) -> Dataset | None:
        return Dataset.of(str(self.dataset), _read(self.dataset)) if self.dataset else None

    def names(self, case: Case, project: Project) -> bool:
        batch = project.settings.batches.get(self.batch or "")
        return is_named(case, list(batch.run) if batch else self.selectors)

    def _one_off(self, selector: str, project: Project) -> Path | None:
        if self.files_from is None or not selector.endswith(YAML_SUFFIXES):
            return None
        known = [source.file for source in project.eval_sources.values()]
        known += [workflow.file for workflow in project.workflows.values()]
        path = self.files_from / selector
        return path if path.is_file() and selector not in known else None


def _of_batch(name: str, project: Project) -> list[Case]:
    batches = project.settings.batches
    if name not in batches:
        raise UsageError(
            f"`{project.settings_file}` has no batch `{name}`{suggestion(name, batches)}"
        )
    evals = {}
    for selector, count in batches[name].run.items():
        for case in pick(project, [selector]):
            evals[case.key] = case.having(repeat=count)
    return list(evals.values())


def _one_off_source(name: str, path: Path, project: Project) -> Eval:
    """Its workflow is the one that its folder names, else the only one with its step."""
    document = Document(name, decoded(_read(path), str(path)))
    data = document.parse()[0]
    step = data.get("step") if isinstance(data, dict) else None
    workflows = project.workflows
    homes = [w.name for w in workflows.values() if not isinstance(step, str) or step in w.steps]
    folder = path.resolve().parent.name
    homes = [folder] if folder in workflows else homes
    source = Eval(name, homes[0] if homes else "", document)
    if not homes:
        keys = (key for workflow in workflows.values() for key in workflow.steps)
        message = f"no workflow has this step{suggestion(str(step), keys)}"
    elif len(homes) > 1:
        message = f"put this file in a folder named for its workflow: {', '.join(homes[:5])}"
    else:
        return source
    raise InvalidFiles([document.problem(["step"], message)])


def _read(path: Path) -> bytes:
    try:
        return read_within(path, LARGEST_TEXT_MIB)
    except OSError as error:
        raise BadFile(f"`{path}` cannot be read: {error.strerror}") from None
