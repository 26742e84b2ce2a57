"""`init --call`: a workflow, an eval and settings for a function of the user's app."""

import itertools
import re
import textwrap
from dataclasses import dataclass
from pathlib import Path

from evalbot import loading
from evalbot.commands.init.dependencies import setup_for
from evalbot.documents.writing import flow, to_yaml
from evalbot.errors import UsageError
from evalbot.plan.own_code.imports import graph_of
from evalbot.plan.own_code.javascript_modules import SUFFIXES
from evalbot.plan.paths import show
from evalbot.repo.globs import matching
from evalbot.repo.repository import Repository
from evalbot.spec.project import Project, stem_of
from evalbot.spec.targets import Target, joined, parse_target
from evalbot.steps.functions.lookup import file_of, signature_of
from evalbot.steps.functions.signatures import Parameter, Signature
from evalbot.values import Json, JsonObject, to_json

_SETTINGS = """\
# Every key is optional. `evalbot schema settings` lists them all.
# The app chooses its models. `models` is for a judge, or for a server other than the provider's.
budget:
  per_run_usd: 5
"""
_WATCH = """\
    # A change to any file selects this step. With `watch`, only what it imports and these do:
    # watch: [prompts/**]
"""
_EVAL = """\
# Next: put a real example in `trigger`, and say in `expect` what the result must be, such as
#   - {path: priority, equals: high}
#   - {contains: refund}
# Then copy this file for each case that must keep working.
"""


@dataclass(frozen=True)
class StartingFiles:
    files: dict[str, str]
    next_steps: list[str]


def start_from(call: str, root: Path) -> StartingFiles:
    language = (
        "javascript" if "#" in call or call.partition(":")[0].endswith(SUFFIXES) else "python"
    )
    try:
        target = parse_target(call, language)
    except ValueError as error:
        raise UsageError(f"--call {error}") from None
    with Repository(root) as repository:
        project = loading.load_with_problems(repository.working_tree())
        project.version.resolve(target.module if target.is_path else "")
        graph = graph_of(project)
        path = file_of(target, language, None, graph)
        signature = signature_of(target, language, None, graph)
        install = setup_for(path, language, graph)

    sandbox = {"setup": install.commands, "setup_files": install.files} if install else {}
    setup = "\n# Builds the image that the app runs in.\n" + to_yaml({"sandbox": sandbox})
    files = {project.settings_file: _SETTINGS + setup if sandbox else _SETTINGS}
    for workflow in project.workflows.values():
        apps = [step.traits.app for step in workflow.steps.values()]
        if any(app and app.kind == language and app.target == call for app in apps):
            return StartingFiles(files | {workflow.file: workflow.document.text}, [])

    key = _step_key(target)
    name = _free_name(key, project)
    workflow_file, eval_file = f"workflows/{name}.yaml", f"evals/{name}/first.yaml"
    arguments, trigger = _arguments(call, language, signature or Signature([]))
    step: JsonObject = {"kind": language, "call": call} | ({"with": arguments} if arguments else {})
    if install and install.python_path:
        step["env"] = {"PYTHONPATH": ":".join(install.python_path)}
    expect = [{"status": "succeeded"}]
    files[workflow_file] = (
        f"steps:\n  {flow(key)}:\n{textwrap.indent(to_yaml(step), '    ')}{_WATCH}"
    )
    files[eval_file] = _EVAL + to_yaml({"step": key, "trigger": trigger, "expect": expect})

    next_steps = [f"In {eval_file}, put a real example and say what must come back."]
    if signature is None:
        next_steps.append(f"Add `with` to {workflow_file}: {path} does not show the parameters.")
    if sandbox and (root / project.settings_file).exists() and not project.settings.sandbox.setup:
        next_steps.append(f"Add to {project.settings_file}: sandbox: {to_json(sandbox)}")
    if not any(any(matching(joined(p), [workflow_file])) for p in project.settings.workflows):
        next_steps.append(f"Add {workflow_file} to `workflows` in {project.settings_file}.")
    return StartingFiles(files, next_steps)


def _step_key(target: Target) -> str:
    stem = stem_of(target.module)
    name = stem if target.name == "default" else target.name.rpartition(".")[2]
    return re.sub(r"\W+", "_", name).strip("_") or "app"


def _free_name(wanted: str, project: Project) -> str:
    files = project.version.files("workflows")
    stems = map(stem_of, files)
    taken = {name.lower() for name in (*stems, *project.workflows)}
    names = itertools.chain([wanted], (f"{wanted}_{number}" for number in itertools.count(2)))
    return next(name for name in names if name.lower() not in taken)


def _arguments(call: str, language: str, signature: Signature) -> tuple[Json, JsonObject]:
    """The step's `with`, and the trigger that it reads."""
    parameters = signature.parameters
    if language == "python":
        _refuse_unreachable(call, parameters)
        named = (p for p in parameters if not p.positional and (p.required or p.is_plain))
        trigger = {parameter.name: parameter.sample for parameter in named}
    elif any(parameter.required for parameter in parameters[1:]):
        raise UsageError(
            f"`{call}` takes several arguments, and a step passes one; "
            "call a function that takes them as one object"
        )
    elif not parameters or not (parameters[0].required or parameters[0].is_plain):
        return None, {}
    elif isinstance(parameters[0].sample, dict) and parameters[0].sample:
        trigger = parameters[0].sample
    else:
        return _from_trigger(parameters[0].name), {parameters[0].name: parameters[0].sample}
    return {key: _from_trigger(key) for key in trigger}, trigger


def _refuse_unreachable(call: str, parameters: list[Parameter]) -> None:
    if parameters and parameters[0].name == "self":
        raise UsageError(f"`{call}` needs an instance; name one, as in `module:instance.method`")
    for parameter in parameters:
        if parameter.positional and parameter.required:
            raise UsageError(
                f"`{call}` takes `{parameter.name}` by position only, and a step passes keywords"
            )


def _from_trigger(key: str) -> str:
    return "{{ " + show(("trigger", key)) + " }}"
