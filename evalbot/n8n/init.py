"""The settings for a repository that keeps n8n workflows, wherever they are."""

import posixpath
import shlex
from collections import Counter
from dataclasses import dataclass, field

from evalbot.documents.document import Document
from evalbot.documents.writing import to_yaml
from evalbot.errors import InvalidFiles
from evalbot.n8n.analysis import node_uses
from evalbot.n8n.files import names_of_namesakes, recognises
from evalbot.n8n.node import entries
from evalbot.n8n.nodes import runs_as
from evalbot.n8n.reading import workflows_in
from evalbot.n8n.roles import is_beyond_evals
from evalbot.n8n.steps import CodeNode, obstacle
from evalbot.n8n.syntax import needs_luxon
from evalbot.n8n.workflow import N8nWorkflow
from evalbot.repo.globs import matching
from evalbot.repo.version import BadFile, Version
from evalbot.sandbox.local import UNCONFINED
from evalbot.spec.settings import Settings
from evalbot.spec.workflow_files import content_of
from evalbot.values import dig
from evalbot.wording import plural

# A check in Python gets the same `setup` on an image that has no npm.
LUXON_SETUP = "if command -v npm; then npm install luxon@3; fi"
MOST_NAMED = 5

_NOT_OURS = {"node_modules", ".git", ".evalbot", ".venv"}


@dataclass
class N8nFiles:
    workflows: dict[str, N8nWorkflow] = field(default_factory=dict)
    # Files that would stop every command if a pattern took them in.
    unreadable: list[str] = field(default_factory=list)
    # For those of them that are n8n's, why.
    left_out: list[str] = field(default_factory=list)
    # evalbot's own workflows in JSON, which the default patterns would have found.
    own_format: list[str] = field(default_factory=list)

    @property
    def patterns(self) -> list[str]:
        """As wide as is safe, so that a new export is found too."""
        ids = {w.file: w.content.get("id") for w in self.workflows.values()}
        folders = set(map(posixpath.dirname, ids))
        siblings = Counter(posixpath.dirname(folder) for folder in folders if folder)
        patterns: dict[str, None] = {}
        for file in sorted(ids):
            above, name = posixpath.split(folder := posixpath.dirname(file))
            wider = [posixpath.join(folder, "*.json")]
            # A backup job may give each workflow a folder.
            if name and (siblings[above] > 1 or name == ids[file]):
                wider.insert(0, posixpath.join(above, "*/*.json"))
            safe = (each for each in wider if not any(matching(each, self.unreadable)))
            patterns[next(safe, file)] = None
        return list(patterns)

    def settings(self) -> str:
        """To add to the starter's."""
        own_format = ["workflows/*.yaml", "workflows/*.yml", *self.own_format]
        text = "\n" + to_yaml({"workflows": [*self.patterns, *own_format]})
        if self._uses_luxon():
            text += "\n# Luxon gives n8n's nodes `DateTime`, `$now` and `$today`.\n"
            text += to_yaml({"sandbox": {"setup": [LUXON_SETUP]}})
        return text

    def next_steps(self, settings: Settings) -> list[str]:
        steps = [
            f"Left out {why}. Mend that, and add the file to `workflows`."
            for why in self.left_out[:MOST_NAMED]
        ]
        if more := len(self.left_out[MOST_NAMED:]):
            steps.append(f"Do the same for {plural(more, 'more file')}.")
        files = {workflow.file for workflow in self.workflows.values()}
        found = {file for pattern in settings.workflows for file in matching(pattern, files)}
        if files - found:
            steps.append(f"Add to `workflows` in evalbot.yaml: {', '.join(self.patterns)}")
        if self._uses_luxon():
            if not any("luxon" in line for line in settings.sandbox.setup):
                steps.append(f"For Luxon, add to `sandbox.setup` in evalbot.yaml: {LUXON_SETUP}")
            steps.append(f"Without Docker, run `npm install luxon` here, and add {UNCONFINED}.")
        count = plural(len(self.workflows), "n8n workflow")
        if address := self._step_after_a_pin():
            command = shlex.join(["evalbot", "draft", address])
            return [*steps, f"Found {count}. Run `{command}` to draft an eval from pinned data."]
        record = "Pin data in n8n or `evalbot import` an execution, then run `evalbot draft`"
        return [*steps, f"Found {count}. {record}."]

    def _step_after_a_pin(self) -> str | None:
        """Best a Code node, whose draft needs no model."""
        fed = []
        for name, workflow in self.workflows.items():
            for key, step in workflow.node_steps.items():
                sources = [wire.source for wire in step.node.wires]
                if not any(entries(workflow.content, "pinData", source) for source in sources):
                    continue
                if is_beyond_evals(step) or "$binary" in node_uses(step).helpers:
                    continue
                fed.append((not isinstance(step, CodeNode), f"{name}:{key}"))
        return min(fed)[1] if fed else None

    def _uses_luxon(self) -> bool:
        steps = (
            step for workflow in self.workflows.values() for step in workflow.node_steps.values()
        )
        return any(
            runs_as(step.node).uses_luxon or needs_luxon(node_uses(step))
            for step in steps
            if not obstacle(step)
        )


def n8n_files(version: Version) -> N8nFiles:
    found = N8nFiles()
    paths = [
        path
        for path in sorted(version.modes(), key=lambda path: (path.count("/"), path))
        if path.endswith(".json") and not posixpath.basename(path).startswith(".")
        if _NOT_OURS.isdisjoint(path.split("/"))
    ]
    names = names_of_namesakes(paths, version)
    for path in paths:
        text = ""
        try:
            text = version.text(path)
            if not recognises(document := Document(path, text)):
                if isinstance(dig(content_of(document), "steps"), dict):
                    is_own = posixpath.dirname(path) == "workflows"
                    (found.own_format if is_own else found.unreadable).append(path)
                continue
            workflows = workflows_in(document, names.get(path))
            if twin := next((w.name for w in workflows if w.name in found.workflows), None):
                raise BadFile(f"`{found.workflows[twin].file}` has the same name")
            found.workflows |= {workflow.name: workflow for workflow in workflows}
        except (InvalidFiles, BadFile) as error:
            found.unreadable.append(path)
            if "n8n-nodes-" in text:
                why = error.problems[0] if isinstance(error, InvalidFiles) else f"{path}: {error}"
                found.left_out.append(str(why))
    return found
