"""The tools that read and write evals."""

from collections.abc import Callable
from importlib import resources
from pathlib import Path
from typing import Any

from evalbot import loading
from evalbot.commands import authoring
from evalbot.commands.authoring import Authored
from evalbot.commands.decisions import decisions
from evalbot.commands.listing import survey
from evalbot.errors import InvalidFiles
from evalbot.plan.paths import show
from evalbot.privacy.masker import MaskedFile
from evalbot.repo import edits
from evalbot.repo.repository import Repository
from evalbot.repo.version import Version
from evalbot.spec.step import Step
from evalbot.values import JsonObject

_LISTED = {"id", "workflow", "step", "state", "fit", "missing", "reason", "file"}


class EvalTools:
    def __init__(self, root: Path) -> None:
        self._root = root

    def get_eval_reference(self) -> dict[str, Any]:
        """How to write an eval, and this repository's steps with what each reads."""
        with Repository(self._root) as repository:
            project = loading.load_with_problems(repository.working_tree())
        return {
            "reference": resources.files("evalbot.mcp").joinpath("reference.md").read_text("utf-8"),
            "workflows": {
                name: {
                    "file": workflow.file,
                    "inputs": workflow.inputs,
                    "steps": {key: _described(step) for key, step in workflow.steps.items()},
                }
                for name, workflow in project.workflows.items()
            },
            "problems": [str(problem) for problem in project.problems],
        }

    def list_evals(self, selectors: list[str] | None = None) -> dict[str, Any]:
        """Lists evals with their state and fit.

        A selector is an id, a glob of ids, a workflow, WORKFLOW:STEP or tag:NAME.
        """
        with Repository(self._root) as repository:
            report = survey(repository, "list", selectors or ())
        if report.problems:
            raise InvalidFiles(report.problems)
        evals: dict[str, JsonObject] = {}
        for result in report.evals:
            listed = evals.setdefault(result.id, {"cases": 0})
            if listed.get("fit", "current") == "current":
                listed |= result.model_dump(include=_LISTED)
            listed["cases"] += result.case is not None
        return {"evals": list(evals.values()), "warnings": report.warnings}

    def get_eval(self, id: str) -> dict[str, Any]:
        """An eval's YAML, by its id: WORKFLOW/NAME. Secrets have stand-ins: leave them be."""
        with Repository(self._root) as repository:
            tree = repository.working_tree()
            path = authoring.eval_file(tree, id)
            return {"id": id, "file": path, "yaml": MaskedFile(tree.text(path)).shown}

    def create_eval(self, id: str, yaml: str) -> dict[str, Any]:
        """Writes a new eval, WORKFLOW/NAME, which counts at once.

        One that is invalid or does not fit its step is refused with the reason.
        """
        return self._write(lambda tree: authoring.create_eval(tree, id, yaml))

    def update_eval(
        self, id: str, yaml: str | None = None, keys: dict[str, Any] | None = None
    ) -> dict[str, Any]:
        """Changes an eval: `yaml` replaces all of it, or `keys` sets top-level keys.

        With `keys`, comments and layout stay, and null removes a key.
        The answer's `undo` is a shell command that brings the old text back.
        """

        def update(tree: Version) -> Authored:
            file = MaskedFile(tree.text(authoring.eval_file(tree, id)))
            return authoring.update_eval(tree, id, file.restored(yaml), file.restored(keys or {}))

        return self._write(update)

    def create_dataset(
        self, name: str, items: list[dict[str, Any]] | None = None
    ) -> dict[str, Any]:
        """Writes the JSONL dataset WORKFLOW/NAME. Give an eval the returned file as `cases`.

        An item has `case_id`, fixtures such as `trigger` or `inputs`, and `expected`.
        """
        return self._write(lambda tree: authoring.create_dataset(tree, name, items or []))

    def add_dataset_item(self, name: str, item: dict[str, Any]) -> dict[str, Any]:
        """Adds one case to the JSONL dataset WORKFLOW/NAME."""
        return self._write(lambda tree: authoring.add_case(tree, name, item))

    def list_eval_decisions(self) -> dict[str, Any]:
        """What waits for a person: failures, stale and orphaned evals, drafts, untested steps."""
        with Repository(self._root) as repository:
            found, warnings = decisions(repository, repository.working_tree())
        return {"decisions": [decision.model_dump() for decision in found], "warnings": warnings}

    def _write(self, author: Callable[[Version], Authored]) -> JsonObject:
        with Repository(self._root) as repository:
            done = author(repository.working_tree())
        answer: JsonObject = {"file": done.file, "warnings": done.warnings}
        edits.apply(self._root, done.edits, lambda command: answer.update(undo=command))
        return answer


def _described(step: Step) -> JsonObject:
    reads = step.reads()
    data = sorted(show(path) for path in reads.paths if path[0] not in ("tools", "models"))
    return {"kind": step.kind, "reads": data, "tools": reads.named("tools")}
