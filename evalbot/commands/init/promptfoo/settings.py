"""Adds a config's models to evalbot.yaml, and changes nothing that is there."""

from collections import Counter
from dataclasses import dataclass, field

from evalbot.commands.init.dependencies import Setup
from evalbot.commands.init.promptfoo.entry import Entry, slug
from evalbot.commands.init.promptfoo.providers import Provider, provider_of
from evalbot.commands.schema_files import schema_comment
from evalbot.documents.editing import set_value
from evalbot.documents.writing import INDENT, block, to_yaml
from evalbot.spec.project import Project
from evalbot.spec.settings import ROLES, Settings
from evalbot.values import Json, JsonObject, to_json

USUAL_JUDGE = "openai:gpt-6.2-sol"
USUAL_EMBEDDER = "openai:text-embedding-3-large"


@dataclass
class Models:
    settings: Settings
    added: JsonObject = field(default_factory=dict)

    def name_for(self, written: Json, label: str, role: str | None = None) -> str:
        """The role if that is free or is this model already, else a name of its own."""
        known = self.settings.models | Settings.model_validate({"models": self.added}).models
        [model] = Settings.model_validate({"models": {"it": written}}).models.values()
        same = [name for name in known if known[name] == model]
        if role in same or (same and (role is None or role in known)):
            return role if role and role in same else same[0]
        is_free = role is not None and role not in known
        name = role if role and is_free else slug(label, {*known, *ROLES, "embedding"})
        self.added[name] = written
        return name


def most_used(named: list[Entry | None], config: Entry, job: str) -> Provider | None:
    """One model does the job for all of an eval's checks."""
    entries = list(filter(None, named))
    counts = Counter(to_json(entry.value) for entry in entries)
    entries.sort(key=lambda entry: -counts[to_json(entry.value)])
    for entry in entries:
        if entry.value != entries[0].value:
            entry.note(f"an eval has one {job}, which is the one that most assertions name")
    if entries:
        with config.source.noting():
            return provider_of(entries[0], config)
    return None


def settings_file(
    project: Project, models: JsonObject, not_evals: list[str], setups: list[Setup]
) -> bytes | None:
    """None where there is nothing to add."""
    path, sandbox = project.settings_file, {}
    if setups and not (project.settings.sandbox.setup or project.settings.sandbox.image):
        sandbox["setup"] = list(dict.fromkeys(line for s in setups for line in s.commands))
        sandbox["setup_files"] = list(dict.fromkeys(file for s in setups for file in s.files))
    if not project.version.exists(path):
        others = to_yaml({"not_evals": not_evals}) if not_evals else ""
        others += to_yaml({"sandbox": sandbox}) if sandbox else ""
        listed = f"\n{block(models, INDENT)}" if models else " {}"
        return f"{schema_comment(path)}models:{listed}\n{others}".encode()
    data = project.version.read(path)
    for name, model in models.items():
        data = set_value(data, ("models", name), model)
    if not_evals:
        data = set_value(data, ("not_evals",), project.settings.not_evals + not_evals)
    for key, lines in sandbox.items():
        data = set_value(data, ("sandbox", key), lines)
    return data if models or not_evals or sandbox else None
