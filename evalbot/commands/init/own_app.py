"""The workflow, the eval and the settings that `init` writes for the user's own app."""

import itertools
import posixpath
import re
import shlex
import textwrap
from dataclasses import dataclass, field
from pathlib import Path

from evalbot.commands.init.dependencies import Setup, project_folder, setup_for
from evalbot.commands.init.finding import Found, find
from evalbot.commands.init.finding.entry import Entry
from evalbot.commands.init.finding.functions import named_function
from evalbot.commands.init.variables import variables_for
from evalbot.documents.writing import flow, to_yaml
from evalbot.encoding import searchable
from evalbot.errors import UsageError
from evalbot.plan.own_code.imports import ImportGraph, graph_of
from evalbot.plan.own_code.javascript_modules import SUFFIXES
from evalbot.repo.globs import matching
from evalbot.spec.project import Project, stem_of
from evalbot.spec.step import AppEntry, Language
from evalbot.spec.targets import joined, parse_target, python_roots, target_paths
from evalbot.steps.functions.lookup import file_of
from evalbot.values import JsonObject, to_json

_MOST_LISTED = 8
_SETTINGS = """\
# Every key is optional. `evalbot schema settings` lists them all.
# The app chooses its models. `models` is for a judge, or for a server other than the provider's.
budget:
  per_run_usd: 5
"""
_EVAL = """\
# Next: put a real example in `trigger`, and say in `expect` what the result must be, such as
#   - {path: priority, equals: high}
#   - {contains: refund}
# Then copy this file for each case that must keep working.
"""


@dataclass(frozen=True)
class StartingFiles:
    files: dict[str, str] = field(default_factory=dict)
    next_steps: list[str] = field(default_factory=list)
    # What was found in the repository, in lines for the user.
    findings: list[str] = field(default_factory=list)


def start_from(call: str, project: Project, root: Path) -> StartingFiles:
    """For the function, agent or server that the user names."""
    is_javascript = "#" in call or call.partition(":")[0].endswith(SUFFIXES)
    language: Language = "javascript" if is_javascript else "python"
    try:
        target = parse_target(call, language)
    except ValueError as error:
        raise UsageError(f"--call {error}") from None
    project.version.resolve(target.module if target.is_path else "")
    graph = graph_of(project)
    path = file_of(target, language, None, graph)
    found = (entry for entry in find(graph, path).entries if not entry.is_function)
    known = (entry for entry in found if (entry.path, entry.name) == (path, target.name))
    return _files_for(next(known, None) or named_function(call, language, graph), project, root)


def start_from_likeliest(project: Project, root: Path, only_list: bool) -> StartingFiles:
    """It has no files if the repository has no app that a step can call."""
    found = find(graph_of(project))
    if only_list or not found.entries:
        return StartingFiles(findings=_listed(found.entries, "Found") or _without_entry(found))
    first, *others = found.entries
    starting = _files_for(first, project, root)
    findings = [f"Found {first.what}: {first.call}", *_listed(others, "Also found")]
    return StartingFiles(starting.files, starting.next_steps, findings)


def _listed(entries: list[Entry], start: str) -> list[str]:
    if not entries:
        return []
    lines = [f"  evalbot init --call {shlex.quote(e.call)}  # {e.what}" for e in entries]
    if len(lines) > _MOST_LISTED:
        lines[_MOST_LISTED:] = [f"  and {len(lines) - _MOST_LISTED} more"]
    return [f"{start} these. Each command adds a step:", *lines]


def _without_entry(found: Found) -> list[str]:
    return [
        f"{path} uses a model, but has nothing that a step can call. Write a function that does "
        "in workflows/app_adapter.py, and name it with --call."
        for path in found.with_a_model[:1]
    ]


def _files_for(entry: Entry, project: Project, root: Path) -> StartingFiles:
    graph = graph_of(project)
    install = setup_for(entry.path, entry.language, graph)
    sandbox = {"setup": install.commands, "setup_files": install.files} if install else {}
    setup = "\n# Builds the image that the app runs in.\n" + to_yaml({"sandbox": sandbox})
    files = {project.settings_file: _SETTINGS + setup if sandbox else _SETTINGS}

    key = re.sub(r"\W+", "_", entry.key).strip("_") or "app"
    step, name = step_for(entry, install, graph), _free_name(key, project)
    if entry.adapter:
        earlier = sorted(graph.app.glob("workflows/*_adapter.py"))
        same = (path for path in earlier if searchable(graph.app.read(path)) == entry.adapter)
        adapter = next(same, f"workflows/{name}_adapter.py")
        files[adapter], step["call"] = entry.adapter, f"{adapter}:agent"
    for workflow in project.workflows.values():
        apps = (written.traits.app for written in workflow.steps.values())
        if any(app and _starts_the_same(app, step, graph) for app in apps):
            return StartingFiles(files | {workflow.file: workflow.document.text})

    workflow_file, eval_file = f"workflows/{name}.yaml", f"evals/{name}/first.yaml"
    first = {"step": key, "trigger": entry.trigger, "expect": [{"status": "succeeded"}]}
    files[workflow_file] = f"steps:\n  {flow(key)}:\n{textwrap.indent(to_yaml(step), '    ')}"
    files[eval_file] = _EVAL + to_yaml(first)

    next_steps = [f"In {eval_file}, put a real example and say what must come back."]
    next_steps += (f"In {workflow_file}, give the step {lacking}." for lacking in entry.lacks)
    if not sandbox:
        next_steps.append(
            f"No file lists the app's packages. Install any that it needs with `sandbox.setup` "
            f"in {project.settings_file}."
        )
    elif (root / project.settings_file).exists() and not project.settings.sandbox.setup:
        next_steps.append(f"Add to {project.settings_file}: sandbox: {to_json(sandbox)}")
    if not any(any(matching(joined(p), [workflow_file])) for p in project.settings.workflows):
        next_steps.append(f"Add {workflow_file} to `workflows` in {project.settings_file}.")
    return StartingFiles(files, next_steps)


def _starts_the_same(app: AppEntry, step: JsonObject, graph: ImportGraph) -> bool:
    """A function is the same whether it is named by its module or by its file."""
    if app.kind == "command" or app.kind != step["kind"]:
        return app.target == step.get("run") and app.cwd == step.get("cwd")
    old, new = parse_target(app.target, app.kind), parse_target(step["call"], app.kind)
    files = graph.app.existing(target_paths(old, app.cwd))[:1]
    return (
        old.name == new.name and files == graph.app.existing(target_paths(new, step.get("cwd")))[:1]
    )


def step_for(entry: Entry, install: Setup | None, graph: ImportGraph) -> JsonObject:
    cwd = project_folder(entry.path, entry.language, graph.app) if entry.cwd is None else entry.cwd
    if call := entry.step.get("call"):
        # A module's name may lead to another file from there.
        paths = target_paths(parse_target(call, entry.language), cwd)
        cwd = cwd if graph.app.existing(paths)[:1] == [entry.path] else ""
    env = variables_for(entry.path, cwd, graph)
    folders = [*filter(None, [entry.import_root]), *(install.python_path if install else ())]
    if more := [folder for folder in dict.fromkeys(folders) if folder not in python_roots(cwd)]:
        env["PYTHONPATH"] = ":".join(posixpath.relpath(folder, cwd or ".") for folder in more)
    return entry.step | ({"cwd": cwd} if cwd else {}) | ({"env": env} if env else {})


def _free_name(wanted: str, project: Project) -> str:
    files = project.version.files("workflows")
    stems = map(stem_of, files)
    taken = {name.lower() for name in (*stems, *project.workflows)}
    names = itertools.chain([wanted], (f"{wanted}_{number}" for number in itertools.count(2)))
    return next(name for name in names if name.lower() not in taken)
