"""Own code: a `python` or `javascript` step with `call`, or a `command`."""

import posixpath
import re
import time

from evalbot import templates
from evalbot.errors import CannotEvaluate, StepFailed, TimedOut
from evalbot.models.reply_text import json_in
from evalbot.plan.own_code.signatures import NotFound
from evalbot.replay.context import Replay
from evalbot.replay.gateway import Gateway
from evalbot.repo.secret_files import WHY_LEFT_OUT, is_secret_file
from evalbot.sandbox.protocol import App, AppJob, Patch
from evalbot.spec.project import Project
from evalbot.spec.targets import joined
from evalbot.spec.workflow import AppStep, CodeStep, CommandStep
from evalbot.values import Json, JsonObject

# The least that an import is given, however short the step's own time is.
IMPORT_SECONDS = 60.0


async def run(step: CodeStep | CommandStep, replay: Replay) -> Json:
    job, gateway = _job(step, replay), Gateway(replay)
    began = time.perf_counter()
    replay.ran_own_code = True
    if replay.workspace:
        result = await replay.workspace.run_app(job, gateway, from_here=step.cwd is None)
    else:
        result = await replay.services.sandboxes.run_app(job, replay.project, gateway)
    gateway.app_ended(result.ended_at)
    replay.sandbox_seconds += time.perf_counter() - began - result.seconds
    replay.logs += result.logs + (f"evalbot: {gateway.refusal}\n" if gateway.refusal else "")
    if result.status == "timed_out":
        raise TimedOut(f"it timed out after {job.timeout:g} s")
    try:
        if result.status == "threw":
            raise StepFailed(result.error)
        return _command_output(result.value) if isinstance(step, CommandStep) else result.value
    except StepFailed as failure:
        # As in an `llm` step, a request that was turned down may be the settings' fault.
        if gateway.refusal:
            raise CannotEvaluate(f"the app failed after this: {gateway.refusal}") from None
        if path := _sought_in_the_workspace(step, replay, str(failure)):
            remedy = f"it runs in the workspace, so write `$EVALBOT_APP/{path}`"
            raise StepFailed(f"{failure}; {remedy}") from None
        if path := _missed_secret_file(replay, str(failure)):
            raise StepFailed(f"{failure}; `{path}` is left out: {WHY_LEFT_OUT}") from None
        for path in sorted(replay.project.hidden_files):
            if path in str(failure):
                why = "an eval takes its cases or check from it, so the app gets no copy"
                raise StepFailed(f"{failure}; `{path}` is left out: {why}") from None
        raise


def _missed_secret_file(replay: Replay, failure: str) -> str | None:
    version, words = replay.project.version, set(re.findall(r"[\w.-]+", failure))
    named = (path for path in version.modes() if posixpath.basename(path) in words)
    return next((path for path in named if is_secret_file(version, path)), None)


def _sought_in_the_workspace(step: AppStep, replay: Replay, failure: str) -> str | None:
    """A file of the repository that a command names as if it ran beside it, and did not find."""
    workspace = replay.eval.workspace
    if not (workspace and isinstance(step, CommandStep)) or step.cwd:
        return None
    named = (word.removeprefix("./") for word in step.line.split())
    absent = (path for path in named if path in failure and path not in workspace.start.paths)
    return next((path for path in absent if path in replay.project.app_files()), None)


def _job(step: CodeStep | CommandStep, replay: Replay) -> AppJob:
    settings, variables = replay.project.settings, replay.variables
    env = {name: templates.render(text, variables) for name, text in step.env.items()}
    if spoilt := next((name for name, value in env.items() if "\0" in value), None):
        raise StepFailed(f"`env.{spoilt}` holds a NUL, which no environment can")
    app = App(
        step.kind,
        step.line if isinstance(step, CommandStep) else step.call or "",
        joined(step.cwd or ""),
        tuple(env.items()),
        () if step.kind == "javascript" else _patches(replay.project, step.cwd),
    )
    timeout = step.timeout or settings.sandbox.timeout
    return AppJob(
        app,
        templates.render_value(step.arguments, variables),
        timeout,
        import_timeout=max(IMPORT_SECONDS, timeout, settings.sandbox.timeout),
        now=replay.eval.spec.clock,
        seed=replay.sample,
    )


def _patches(project: Project, cwd: str | None) -> tuple[Patch, ...]:
    found = []
    for name, tool in project.settings.tools.items():
        if tool.patch:
            from evalbot.plan.own_code.patches import definitions_of

            try:
                found.append(Patch(name, tool.patch, definitions_of(tool.patch, cwd, project)))
            except NotFound as error:
                raise CannotEvaluate(f"the `patch` of `{name}` is gone: {error}") from None
    return tuple(found)


def _command_output(ending: Json) -> JsonObject:
    match ending:
        case {"exit": 0, "stdout": str(stdout)}:
            # As a shell's $(…) does.
            text = stdout.rstrip("\r\n")
            return {"text": text, "data": json_in(text), "exit_code": 0}
        case {"exit": how, "stderr": str(stderr)}:
            ended = f"was killed ({how})" if isinstance(how, str) else f"exited with status {how}"
            raise StepFailed(f"the command {ended}: {stderr.strip()}".removesuffix(": "))
    raise StepFailed("the command wrote to a file descriptor that belongs to the sandbox")
