"""The models that a project's files name, and the variables that it wants to find."""

from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from evalbot.errors import CannotEvaluate
from evalbot.spec.credentials import variables_of_tools
from evalbot.spec.project import Project
from evalbot.spec.providers import ALWAYS_OFFERED, PROVIDERS
from evalbot.spec.settings import Model

# What `init --from` writes for promptfoo's `echo` and for pictures runs no code of the user's.
_ASKS_NO_MODEL = tuple(f"workflows/promptfoo_adapter.py:{name}" for name in ("echo", "pictures"))


class Key(NamedTuple):
    variable: str
    used_for: str
    # An app chooses its own provider, so it may well do without this one.
    is_optional: bool = False


def named_models(project: Project) -> list[Model]:
    """Those of the settings, the steps and the judges, each once."""
    names: list[str | None] = [*project.settings.models]
    for workflow in project.workflows.values():
        prompts = (step.traits.prompt for step in workflow.steps.values())
        names += (prompt.model for prompt in prompts if prompt)
    names += (case.spec.judge_model for case in project.evals.values())
    found = {}
    for name in dict.fromkeys(names):
        with suppress(CannotEvaluate):  # No model is set.
            model = project.settings.model(name)
            found[model.provider, model.base_url, model.model, model.key_variables] = model
    return list(found.values())


def keys_of(project: Project, environ: Mapping[str, str]) -> list[Key]:
    """Where a key may be in several variables, it is the one that `environ` has, else the first."""
    keys = [
        Key(variable, model.model)
        for model in named_models(project)
        for variable in variables_of(model, environ)
    ]
    keys += (Key(name, "`tools` or `egress`") for name in variables_of_tools(project.settings))
    for provider in _providers_of_apps(project):
        variables = variables_of(project.settings.served_by(provider, "any"), environ)
        keys += (Key(name, f"the app's calls to {provider}", True) for name in variables)
    first: dict[str, Key] = {}
    for key in keys:
        first.setdefault(key.variable, key)
    return list(first.values())


def variables_of(model: Model, environ: Mapping[str, str]) -> list[str]:
    location = () if model.base_url else model.service.url_variables
    found = [
        max(choices, key=lambda name: bool(environ.get(name)))
        for choices in (model.key_variables, location)
        if choices
    ]
    if "AWS_SECRET_ACCESS_KEY" in found:
        found.append("AWS_ACCESS_KEY_ID")
    return found


def _providers_of_apps(project: Project) -> list[str]:
    """Those that every app is offered, and those for which a step's `env` has a dummy key."""
    steps = (step for workflow in project.workflows.values() for step in workflow.steps.values())
    apps = [app for step in steps if (app := step.traits.app) and app.target not in _ASKS_NO_MODEL]
    given = {name for app in apps for name in app.env}
    named = [name for name, service in PROVIDERS.items() if given.intersection(service.keys)]
    return [*ALWAYS_OFFERED, *named] if apps else []
