"""Edits the evals in memory, and replays them, until nothing is left that may be accepted."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cached_property, partial

from msgspec.structs import replace

from evalbot.decisions.cases import Change, rewritten, written_cases
from evalbot.decisions.files import edited
from evalbot.decisions.renaming import ToolRenaming
from evalbot.decisions.repointing import follow_rename
from evalbot.decisions.updating.expected import CheckId, Write, as_change, drop_disputed, writes_for
from evalbot.decisions.updating.fixtures import Gave, OutputChange
from evalbot.decisions.updating.renames import step_renames, tool_renames
from evalbot.decisions.updating.seen import LeftAlone, Seen
from evalbot.decisions.updating.working import EditedProject, Replays
from evalbot.documents.editing import rename_key
from evalbot.engine.evaluator import Evaluator
from evalbot.engine.fixtures import mentions, source_of
from evalbot.engine.scheduling import for_each
from evalbot.errors import UsageError
from evalbot.plan.fit import fit_of
from evalbot.plan.reads import steps_under_test
from evalbot.plan.selection import select, with_keys
from evalbot.plan.selectors import is_named, pick
from evalbot.repo.edits import Edits
from evalbot.results import CheckResult
from evalbot.results.updates import NotUpdated
from evalbot.spec.evals import Case
from evalbot.spec.project import Project
from evalbot.values import same
from evalbot.wording import plural


class Updater:
    """Names come first, then fixtures, step by step, and expected values last."""

    def __init__(
        self,
        evaluator: Evaluator,
        base: Project,
        selectors: Sequence[str],
        *,
        only_the_change: bool,
    ) -> None:
        self.done: list[str] = []
        self.left: list[NotUpdated] = []
        self._files = EditedProject(evaluator.head)
        self._base, self._selectors, self._only_the_change = base, selectors, only_the_change
        self._selection = select(base, evaluator.head)
        self._renames = {
            name: step_renames(changes, base.workflows[name], evaluator.head.workflows[name])
            for name, changes in self._selection.changes.items()
            if name in base.workflows and name in evaluator.head.workflows
        }
        self._replays = Replays(evaluator, base, self._renames)
        self._wanted: set[str] = set()

    @property
    def edits(self) -> Edits:
        return self._files.edits

    async def run(self) -> None:
        self._wanted = self._choose()
        self._rename_steps()
        await self._rename_tools()
        for workflow in self._files.project.workflows.values():
            for key in workflow.steps:
                await self._carry_output(workflow.name, key)
        await self._accept_values()

    def _choose(self) -> set[str]:
        head = self._files.project
        if self._selectors:
            keys = {old: new for found in self._renames.values() for old, new in found.items()}
            renamed = {key: with_keys(case, keys) for key, case in head.evals.items()}
            # A step may be named by either of its keys.
            chosen = {case.key for case in pick(head, self._selectors)}
            with suppress(UsageError):
                chosen |= {e.key for e in pick(replace(head, evals=renamed), self._selectors)}
            return chosen
        if self._only_the_change:
            return {selected.eval.key for selected in self._selection.evals}
        return set(head.evals)

    def _in_question(self) -> list[Case]:
        """Those that were asked for, and those that have been edited for their sake."""
        return [
            case
            for case in self._files.project.evals.values()
            if (case.key in self._wanted or self._files.has_changed(case))
            and (case.spec.state == "on" or self._is_a_named_draft(case))
        ]

    def _is_a_named_draft(self, case: Case) -> bool:
        return case.spec.state == "draft" and is_named(case, self._selectors)

    def _evals_of(self, workflow: str) -> list[Case]:
        return [e for e in self._files.project.evals.values() if e.workflow == workflow]

    def _edit(self, about: Case, edits: Callable[[], Edits]) -> bool:
        """Whether it changed a file. A refusal is noted."""
        try:
            return self._files.apply(edits())
        except (UsageError, LeftAlone) as refusal:
            self._leave(about, str(refusal))
            return False

    def _edit_each(self, evals: Iterable[Case], change: Callable[[Case], Change]) -> int:
        """Returns how many evals' files it changed."""
        return sum(
            self._edit(e, partial(self._files.edits_for, [e], change(e)))
            for e in {case.file: case for case in evals}.values()
        )

    def _rename_steps(self) -> None:
        for case in {e.workflow: e for e in self._in_question()}.values():
            for old, new in self._renames.get(case.workflow, {}).items():
                project = self._files.project
                workflow = project.workflows[case.workflow]
                if self._edit(case, partial(follow_rename, workflow, old, new, project)):
                    self.done.append(f"the step `{workflow.name}:{old}` is now `{new}`")

    async def _rename_tools(self) -> None:
        seen = await self._replays.of(self._in_question(), self._files.project)
        for name in self._renames:
            own = [one for one in seen if one.eval.workflow == name]
            if not (own and self._selection.changes[name]):
                continue
            for renaming in list(tool_renames(name, own, self._base, self._files.project)):
                evals = self._evals_of(name)
                in_evals = self._edit(own[0].eval, partial(self._files.edits_for, evals, renaming))
                if self._edit(own[0].eval, partial(self._in_settings, renaming)) or in_evals:
                    self.done.append(f"the tool `{renaming.old}` is now `{renaming.new}`")

    def _in_settings(self, renaming: ToolRenaming) -> Edits:
        """Else a tool of the app's that was held back as `mutating` would run."""
        project = self._files.project
        tools = project.settings.tools
        old = next(filter(renaming.names, tools), None)
        is_used = any(
            mentions((renaming.old,), source_of(key, workflow, project))
            for workflow in project.workflows.values()
            for key, step in workflow.steps.items()
            if not step.traits.app
        )
        if old is None or renaming.new in tools or is_used:
            return {}
        rename = partial(rename_key, place=("tools", old), new=renaming.new)
        return edited(project.version, project.settings_file, rename)

    async def _carry_output(self, name: str, key: str) -> None:
        """Follows what one step now gives into its own evals' paths, and into later fixtures."""
        project = self._files.project
        workflow, holders = project.workflows[name], project.workflows[name].holders_of(key)
        ours = [e for e in self._in_question() if e.workflow == name]
        is_changed = name in self._renames and key in self._selection.changes[name].steps
        runs_it = [
            e
            for e in self._evals_of(name)
            if key in steps_under_test(e, workflow)
            and not e.spec.scenario
            and e.spec.state == "on"
            and (is_changed or self._files.has_changed(e))
        ]
        asked_for = {e.key for e in ours}
        own = [e for e in runs_it if e.key in asked_for]
        later = [
            e for e in (self._evals_of(name) if own else ours) if holders & e.spec.steps.keys()
        ]
        if not (own or later):
            return
        old_key = next((a for a, b in self._renames.get(name, {}).items() if b == key), key)
        seen = await self._replays.of(runs_it if later else own, project)
        plain = workflow.without_branches
        gave = [
            Gave(plain(one.base.outputs[old_key]), plain(one.head.outputs[key]), one)
            for one in seen
            if one.base and old_key in one.base.outputs and key in one.head.outputs
            and not one.crash
        ]  # fmt: skip
        if all(same(one.before, one.after) for one in gave):
            return
        change = OutputChange(key, workflow, gave)
        ends_there = {one.seen.eval.key for one in gave if one.seen.head.steps_run[-1] == key}
        in_paths = [e for e in own if e.spec.step or e.key in ends_there]
        later = [e for e in later if not self._reads_a_lost_field(e, change)]
        renamed = self._edit_each(in_paths, lambda _: change.rename_in_paths)
        if renamed + self._edit_each(later, lambda _: change.rename_in_fixtures):
            self.done += (
                f"`{field[-1]}` in the output of `{name}:{key}` is now `{new}`"
                for field, new in change.renamed.items()
            )
        if count := self._edit_each(
            later, lambda e: partial(change.refresh, is_read=self._reads(e))
        ):
            self.done.append(f"refreshed the fixture for `{name}:{key}` in {plural(count, 'eval')}")

    def _reads(self, case: Case) -> Callable[[str], bool]:
        """Whether the steps that an eval runs mention a field."""
        project = self._files.project
        workflow = project.workflows[case.workflow]
        keys = [key for key in steps_under_test(case, workflow) if key in workflow.steps]
        source = "\n".join(source_of(key, workflow, project) for key in keys)
        return lambda field: mentions((field,), source) > 0

    def _reads_a_lost_field(self, case: Case, change: OutputChange) -> bool:
        """Then the step is out of date, and a new fixture would make its mistake expected."""
        fixtures = {"steps": {key: {"output": f.output} for key, f in case.spec.steps.items()}}
        for old, new in change.lost_in(fixtures):
            is_read = self._reads(case)
            if is_read(old) and not (new and is_read(new)):
                self._leave(case, f"its step reads `{old}`, which `{change.key}` no longer gives")
                return True
        return False

    async def _accept_values(self) -> None:
        project, refused = self._files.project, dict[CheckId, str]()
        seen = await self._replays.of(self._in_question(), project)
        failing = [one for one in seen if not one.crash and one.head.outcome == "failed"]
        written = {e.id: written_cases(project.version, e) for e in self._sharing(failing)}
        wanted: dict[CheckId, list[Write]] = {}

        async def work(one: Seen) -> None:
            for check in one.head.checks:
                if check.outcome == "failed" and not self._fails_on_base(one, check):
                    again = partial(self._replays.again, one.eval, project)
                    try:
                        found = await writes_for(one, check, written[one.eval.id], again)
                        wanted[one.eval.key, check.index] = found
                    except LeftAlone as refusal:
                        refused[one.eval.key, check.index] = str(refusal)

        await for_each(failing, work, project.settings.concurrency)
        before = self._files.edits
        while True:
            refused |= drop_disputed(wanted, project, written)
            refused |= self._write(wanted, project)
            seen = await self._replays.of(self._in_question(), self._files.project)
            failed = {(one.eval.key, index) for one in seen for index in one.head.failures}
            if not (wrong := (failed | refused.keys()) & wanted.keys()):
                break
            for check_id in wrong:
                refused.setdefault(check_id, "it would fail with the new value too")
                del wanted[check_id]
            self._files.go_back_to(before)
        if wanted:
            self.done.append(f"wrote the new value into {plural(len(wanted), 'check')}")
        self._name_the_rest(seen, refused)

    def _sharing(self, failing: list[Seen]) -> Iterable[Case]:
        """One case of each of these evals, and of each eval that reads one of their datasets."""
        ids = {one.eval.id for one in failing}
        files = {one.eval.case_at[0] for one in failing if one.eval.case_at}
        return {
            e.id: e
            for e in self._files.project.evals.values()
            if e.id in ids or (e.case_at and e.case_at[0] in files)
        }.values()

    def _write(self, wanted: dict[CheckId, list[Write]], project: Project) -> dict[CheckId, str]:
        """Returns why some could not be written."""
        by_eval: dict[str, list[CheckId]] = {}
        for check_id in sorted(wanted, key=str):
            by_eval.setdefault(project.evals[check_id[0]].id, []).append(check_id)
        refused: dict[CheckId, str] = {}
        batches = list(by_eval.values())
        while batches:
            batch = batches.pop()
            change = as_change(write for check_id in batch for write in wanted[check_id])
            try:
                self._files.apply(
                    rewritten(self._files.version, project.evals[batch[0][0]], change)
                )
            except UsageError as refusal:
                # One value that cannot be written does not hold up the others.
                if batch[1:]:
                    batches += [batch[: len(batch) // 2], batch[len(batch) // 2 :]]
                else:
                    refused[batch[0]] = str(refusal)
        return refused

    def _fails_on_base(self, one: Seen, check: CheckResult) -> bool:
        """Only what a change broke is accepted for it, unless the eval is named."""
        if not self._only_the_change or is_named(one.eval, self._selectors):
            return False
        is_old = one.eval.key not in self._edited
        return is_old and one.base is not None and check.index in one.base.failures

    @cached_property
    def _edited(self) -> set[str]:
        return {selected.eval.key for selected in self._selection.evals if selected.edited}

    def _name_the_rest(self, seen: list[Seen], refused: dict[CheckId, str]) -> None:
        for case in self._in_question():
            if (fit := fit_of(case, self._files.project)).status != "current":
                remedy = "`repoint`" if fit.status == "orphaned" else "`recapture`"
                self._leave(case, f"{fit.reason}; {remedy} it, or edit it")
        for one in seen:
            head = one.head
            if head.outcome in ("error", "skipped"):
                self._leave(one.eval, str(head.reason)).error = head.outcome == "error"
            failed = [check for check in head.checks if check.outcome == "failed"]
            for check in failed[:1] if one.crash else failed:
                is_old = self._fails_on_base(one, check)
                why = one.crash or refused.get((one.eval.key, check.index), "it fails")
                if is_old and not one.crash:
                    why = "it fails on the base too; name the eval to update it all the same"
                self._leave(one.eval, why, check).already_failing = is_old

    def _leave(self, case: Case, why: str, check: CheckResult | None = None) -> NotUpdated:
        file, line = case.where_is(check.place if check else ["step"])
        name = check.name if check else None
        self.left.append(NotUpdated(eval=case.key, file=file, line=line, check=name, why=why))
        return self.left[-1]
