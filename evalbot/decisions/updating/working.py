"""The files as they have been edited so far, and the replays of them."""

from collections.abc import Mapping, Sequence

from evalbot.decisions.cases import Change
from evalbot.decisions.repointing import in_each_file
from evalbot.decisions.updating.seen import Seen
from evalbot.engine.evaluator import Evaluator
from evalbot.engine.sample import Sample
from evalbot.engine.sampler import Subject
from evalbot.engine.scheduling import for_each
from evalbot.errors import UsageError
from evalbot.loading.loader import Loader
from evalbot.models.tape import Tape
from evalbot.plan.fingerprint import eval_definition
from evalbot.plan.fit import fit_of
from evalbot.plan.selection import with_keys
from evalbot.repo.edits import Edits
from evalbot.repo.patched import Patched
from evalbot.repo.version import Version
from evalbot.spec.evals import Case
from evalbot.spec.project import Project
from evalbot.values import digest


class EditedProject:
    def __init__(self, head: Project) -> None:
        self.project = self._head = head
        self.edits: Edits = {}
        self._loader = Loader()

    @property
    def version(self) -> Version:
        return self.project.version

    def edits_for(self, evals: list[Case], change: Change) -> Edits:
        return in_each_file(evals, change, self.project)

    def apply(self, edits: Edits) -> bool:
        """Whether there were any. Refuses those that would make a file invalid."""
        if edits:
            self.go_back_to(self.edits | edits)
        return bool(edits)

    def go_back_to(self, edits: Edits) -> None:
        project = self._loader.load(Patched(self._head.version, edits))
        for problem in project.problems:
            raise UsageError(f"`{problem.file}` would be invalid: {problem.message}")
        self.project, self.edits = project, edits

    def has_changed(self, case: Case) -> bool:
        files = {case.file, *(case.case_at or ())[:1]}
        if self.edits.keys().isdisjoint(self.version.resolve(str(file)) for file in files):
            return False
        return eval_definition(case) != eval_definition(self._head.evals[case.key])


class Replays:
    """Replays an eval anew only once it, or a tool's settings, have been edited."""

    def __init__(
        self, evaluator: Evaluator, base: Project, renames: Mapping[str, Mapping[str, str]]
    ) -> None:
        self._evaluator, self._base, self._renames = evaluator, base, renames
        self._on_head: dict[tuple[str, str, int], Sample] = {}
        self._on_base: dict[str, Sample | None] = {}

    async def of(self, evals: Sequence[Case], project: Project) -> list[Seen]:
        """Of those that can be replayed."""
        seen: dict[str, Seen] = {}

        async def work(case: Case) -> None:
            head = await self._sample(case, project, 0)
            if case.key not in self._on_base:
                self._on_base[case.key] = await self._before(case, project)
            seen[case.key] = Seen(case, head, self._on_base[case.key])

        current = [case for case in evals if fit_of(case, project).status == "current"]
        await for_each(current, work, project.settings.concurrency)
        return [seen[case.key] for case in current]

    async def again(self, case: Case, project: Project) -> Sample:
        return await self._sample(case, project, 1)

    async def _sample(self, case: Case, project: Project, index: int) -> Sample:
        key = case.key, digest([eval_definition(case), list(project.settings.tools)]), index
        if key not in self._on_head:
            subject = Subject(case, project)
            self._on_head[key] = await self._take(subject, subject, index)
        return self._on_head[key]

    async def _take(self, subject: Subject, head: Subject, index: int) -> Sample:
        """With a tape, which shows how each tool was offered."""
        account = self._evaluator.models.account()
        return await self._evaluator.sampler.take(subject, head, account, index, "use", Tape())

    async def _before(self, case: Case, project: Project) -> Sample | None:
        """Of the eval as it was written, which is what any later fixture was copied from."""
        written = self._evaluator.head.evals[case.key]
        old_keys = {new: old for old, new in self._renames.get(case.workflow, {}).items()}
        for on_base in (with_keys(written, old_keys), self._base.evals.get(case.key)):
            if on_base and fit_of(on_base, self._base).status == "current":
                subject = Subject(on_base, self._base)
                sample = await self._take(subject, Subject(case, project), 0)
                return sample if sample.outcome in ("passed", "failed") else None
        return None
