"""Steps that run the repository's own code: a function that `call` names, or a `command`."""

import posixpath
import re
import time
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Literal, Self

from msgspec.structs import replace
from pydantic import (
    Field,
    ValidationInfo,
    field_validator,
    model_validator,
)

from evalbot import templates
from evalbot.checks.paths import NOTHING, Misfit, value_at
from evalbot.documents.document import Place
from evalbot.errors import CannotEvaluate, StepFailed, TimedOut
from evalbot.models.reply_text import json_in
from evalbot.repo.secret_files import WHY_LEFT_OUT, is_secret_file
from evalbot.repo.version import BadFile, Version
from evalbot.results.footprint import Footprint
from evalbot.spec.base import Name, ScalarText
from evalbot.spec.checks import JmesPath
from evalbot.spec.project import Project
from evalbot.spec.services import VariableName
from evalbot.spec.step import AppEntry, Language, Remark, Traits
from evalbot.spec.targets import joined, parse_target, target_paths
from evalbot.steps.base import WrittenStep
from evalbot.values import Json, JsonObject, to_text
from evalbot.wording import gist, suggestion

if TYPE_CHECKING:
    from evalbot.replay.context import Replay
    from evalbot.sandbox.protocol import AppJob, Patch

# The least that an import is given, however short the step's own time is.
IMPORT_SECONDS = 60.0

_CONVERSATION = {"messages": "{{ inputs.messages }}", "state": "{{ inputs.state }}"}


class AppStep(WrittenStep):
    """A step that runs the app in a sandbox, with its calls to models and tools intercepted."""

    arguments: Json = Field(
        default=None,
        alias="with",
        description="What it is given: a Python function's keywords, a JavaScript function's one "
        "argument, or JSON on a command's standard input. Each text is a template.",
    )
    watch: list[Name] | None = Field(
        default=None,
        description="Globs of files that select every eval of the step, beside those that its "
        "replays were seen to use.",
    )
    cwd: Name | None = Field(
        default=None, description="The folder that it runs in, from the repository's root."
    )
    env: dict[VariableName, ScalarText] = Field(
        default_factory=dict, description="Environment variables. Each value is a template."
    )
    output: JmesPath | None = Field(
        default=None,
        description="A JMESPath that picks the step's output from what the app gave. The step "
        "fails if it finds nothing.",
    )

    @abstractmethod
    def _entry(self) -> AppEntry: ...

    @property
    def traits(self) -> Traits:
        return Traits(app=self._entry(), arguments=self.arguments, in_sandbox=True)

    def _definition(self) -> JsonObject:
        definition = super()._definition()
        if self.env:
            definition["env"] = sorted(self.env.items())
        if self.watch is not None:
            definition["watch"] = sorted(set(self.watch))
        return definition

    def in_conversation(self) -> Self:
        if self.arguments is None:
            return self.model_copy(update={"arguments": _CONVERSATION})
        return self

    def problems(self, project: Project) -> Iterator[Remark]:
        """The paths that leave the repository. Those that find nothing are valid."""
        for place, path in self._paths(project.version):
            try:
                project.version.resolve(path)
            except BadFile as error:
                yield place, str(error)
                if place[0] != "watch":
                    return

    def _paths(self, version: Version) -> Iterator[tuple[Place, str]]:
        for index, pattern in enumerate(self.watch or ()):
            yield ("watch", index), pattern
        yield ("cwd",), self.cwd or ""

    def warnings(self, project: Project) -> Iterator[Remark]:
        from evalbot.plan.own_code.imports import graph_of
        from evalbot.steps.functions.patches import definitions_of
        from evalbot.steps.functions.signatures import NotFound

        app = graph_of(project).app
        for index, pattern in enumerate(self.watch or ()):
            if not app.glob(pattern):
                yield ("watch", index), f"`{pattern}` matches none of the app's files"
        if self.cwd and joined(self.cwd) not in app.folders:
            hint = suggestion(self.cwd, app.folders)
            yield ("cwd",), f"the app has no folder `{self.cwd}`{hint}"
        for name, patch in self._patched_tools(project).items():
            try:
                definitions_of(patch, self.cwd, project)
            except NotFound as error:
                yield (), f"the `patch` of `{name}` is gone: {error}"

    async def run(self, replay: "Replay") -> Json:
        from evalbot.replay.gateway.routes import Gateway

        job, gateway = self._job(replay), Gateway(replay)
        began = time.perf_counter()
        replay.ran_own_code = True
        for name, service in replay.project.settings.sandbox.services.items():
            if service.run_in == "app" and service.seed:
                replay.tracer.touched(Footprint(unobserved=frozenset({f"the seed of {name}"})))
        if replay.workspace:
            result = await replay.workspace.run_app(job, gateway, from_here=self.cwd is None)
        elif replay.project.settings.sandbox.services:
            from evalbot.replay.services import worker_with_services

            worker = await worker_with_services(replay)
            result = await worker.run_app(job, gateway, from_here=False)
        else:
            result = await replay.services.sandboxes.run_app(job, replay.project, gateway)
        replay.sandbox_seconds += time.perf_counter() - began - result.seconds
        replay.logs += result.logs + (f"evalbot: {gateway.refusal}\n" if gateway.refusal else "")
        replay.tracer.touched(result.footprint)
        gateway.app_ended()
        if result.status == "timed_out":
            raise TimedOut(f"it timed out after {job.timeout:g} s")
        try:
            if result.status == "threw":
                raise StepFailed(result.error)
            return self._picked(self._output(result.value))
        except StepFailed as failure:
            # As in an `llm` step, a request that was turned down may be the settings' fault.
            if gateway.refusal:
                raise CannotEvaluate(f"the app failed after this: {gateway.refusal}") from None
            if cause := self._likely_cause(str(failure), replay):
                raise StepFailed(f"{failure}; {cause}") from None
            raise

    @abstractmethod
    def _output(self, returned: Json) -> Json:
        """Makes the step's output of what the sandbox returned, or raises `StepFailed`."""

    def _picked(self, whole: Json) -> Json:
        if self.output is None:
            return whole
        with suppress(Misfit):
            if (picked := value_at(self.output, whole)) is not NOTHING:
                return picked
        raise StepFailed(f"`output: {self.output}` finds nothing in {gist(to_text(whole), 300)}")

    def _likely_cause(self, failure: str, replay: "Replay") -> str | None:
        """A file that the failure names, and that the sandbox was not given."""
        version, words = replay.project.version, set(re.findall(r"[\w.-]+", failure))
        for path in version.modes():
            if posixpath.basename(path) in words and is_secret_file(version, path):
                return f"`{path}` is left out: {WHY_LEFT_OUT}"
        for path in sorted(replay.project.hidden_files):
            if path in failure:
                why = "an eval takes its cases or check from it, so the app gets no copy"
                return f"`{path}` is left out: {why}"
        return None

    def _job(self, replay: "Replay") -> "AppJob":
        from evalbot.plan.own_code.far_folders import far_folders
        from evalbot.sandbox.protocol import App, AppJob

        entry, sandbox, variables = self._entry(), replay.project.settings.sandbox, replay.variables
        env = {name: templates.render(text, variables) for name, text in self.env.items()}
        if spoilt := next((name for name, value in env.items() if "\0" in value), None):
            raise StepFailed(f"`env.{spoilt}` holds a NUL, which no environment can")
        patches = tuple(self._patches(replay.project))
        timeout = self.timeout or sandbox.timeout
        return AppJob(
            App(
                entry.kind,
                entry.target,
                joined(self.cwd or ""),
                tuple(env.items()),
                patches,
                hosts=tuple(sandbox.services),
                providers=replay.project.settings.vendors,
            ),
            templates.render_value(self.arguments, variables),
            timeout,
            import_timeout=max(IMPORT_SECONDS, timeout, sandbox.timeout),
            now=replay.clock,
            seed=replay.sample,
            far=far_folders(replay.project) if replay.may_start_over else frozenset(),
        )

    def _patched_tools(self, project: Project) -> dict[str, str]:
        """Each tool's `patch`, which names a Python function."""
        if self._entry().kind == "javascript":
            return {}
        return {name: tool.patch for name, tool in project.settings.tools.items() if tool.patch}

    def _patches(self, project: Project) -> Iterator["Patch"]:
        for name, patch in self._patched_tools(project).items():
            from evalbot.sandbox.protocol import Patch
            from evalbot.steps.functions.patches import definitions_of
            from evalbot.steps.functions.signatures import NotFound

            try:
                yield Patch(name, patch, definitions_of(patch, self.cwd, project))
            except NotFound as error:
                raise CannotEvaluate(f"the `patch` of `{name}` is gone: {error}") from None


class CallStep(AppStep):
    """Calls a function of the app. Its output is what the function returns."""

    kind: Language = Field(description="The language of the function that `call` names.")
    call: Name = Field(
        description="The function. In Python `package.module:function` or `path/to/file.py:"
        "function`; in JavaScript `path/to/file.js#export`, or the path alone for a default export."
    )

    @model_validator(mode="before")
    @classmethod
    def _has_no_code(cls, written: dict[str, Any]) -> dict[str, Any]:
        inline = ("code", "code_file")
        for key in inline:
            if written.get(key) is not None:
                raise ValueError(f"has both `{key}` and `call`; keep one")
        return {key: value for key, value in written.items() if key not in inline}

    @field_validator("call")
    @classmethod
    def _names_a_function(cls, call: str, info: ValidationInfo) -> str:
        parse_target(call, info.data["kind"])
        return call

    def _entry(self) -> AppEntry:
        return AppEntry(self.kind, self.call, self.cwd, self.env, self.watch)

    def _output(self, returned: Json) -> Json:
        return returned

    def _paths(self, version: Version) -> Iterator[tuple[Place, str]]:
        yield from super()._paths(version)
        paths = target_paths(parse_target(self.call, self.kind), self.cwd)
        for path in paths:
            with suppress(BadFile):
                if version.exists(path):
                    return
        for path in paths:
            yield ("call",), path

    def warnings(self, project: Project) -> Iterator[Remark]:
        from evalbot.plan.own_code.imports import graph_of
        from evalbot.steps.functions.lookup import NoFile, signature_of
        from evalbot.steps.functions.signatures import NotFound

        yield from super().warnings(project)
        target, sandbox = parse_target(self.call, self.kind), project.settings.sandbox
        try:
            signature_of(target, self.kind, self.cwd, graph_of(project))
        except NotFound as error:
            may_be_installed = (sandbox.setup or sandbox.image) and not target.is_path
            if not (may_be_installed and isinstance(error, NoFile) and not error.has_near_miss):
                yield ("call",), str(error)


class ShellStep(AppStep):
    """A step that starts the app with a shell line, and fails if that does."""

    @abstractmethod
    def _shell_line(self) -> str:
        """Never from a template, so that no data can become a command."""

    def _entry(self) -> AppEntry:
        return AppEntry("command", self._shell_line(), self.cwd, self.env, self.watch)

    @property
    def traits(self) -> Traits:
        return replace(super().traits, gives="value" if self.output else "stdout")

    def _output(self, returned: Json) -> Json:
        match returned:
            case {"exit": 0, "stdout": str(stdout)}:
                # As a shell's $(…) does.
                text = stdout.rstrip("\r\n")
                return {"text": text, "data": json_in(text), "exit_code": 0}
            case {"exit": how, "stderr": str(stderr)}:
                is_signal = isinstance(how, str)
                ended = f"was killed ({how})" if is_signal else f"exited with status {how}"
                raise StepFailed(f"the command {ended}: {stderr.strip()}".removesuffix(": "))
        raise StepFailed("the command wrote to a file descriptor that belongs to the sandbox")

    def _likely_cause(self, failure: str, replay: "Replay") -> str | None:
        """It may name a file of the repository as if it ran beside it, and not in a workspace."""
        if replay.workspace and not self.cwd:
            for word in self._shell_line().split():
                path = word.removeprefix("./")
                is_absent = path in failure and path not in replay.start_paths
                if is_absent and path in replay.project.app_files():
                    return f"it runs in the workspace, so write `$EVALBOT_APP/{path}`"
        return super()._likely_cause(failure, replay)


class CommandStep(ShellStep):
    """Runs a command of the app. Its output is `{text, data, exit_code}`."""

    kind: Literal["command"] = Field(description="`command`: a shell line that starts the app.")
    line: Name = Field(alias="run", description="A line for /bin/sh. It is not a template.")

    def _shell_line(self) -> str:
        return self.line
