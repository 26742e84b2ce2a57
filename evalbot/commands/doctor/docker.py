"""Whether code can run in the containers that the settings ask for."""

from collections.abc import Mapping

from evalbot.errors import EvalbotError
from evalbot.results.diagnosis import Diagnosis
from evalbot.sandbox.docker.images import choose_image, runtime_for_commands
from evalbot.sandbox.programs import Runtime
from evalbot.sandbox.protocol import CodeJob
from evalbot.sandbox.sandboxes import Sandboxes
from evalbot.spec.project import Project
from evalbot.spec.step import Language, Step

_LANGUAGES: dict[Runtime, Language] = {"node": "javascript", "python": "python"}


async def examine_docker(found: Diagnosis, project: Project, environ: Mapping[str, str]) -> None:
    settings = project.settings.sandbox
    if settings.mode == "local":
        remedy = "remove it to have containers; a fork's code needs them anyway"
        found.note("docker", "`sandbox.mode` is `local`, so code runs as you", remedy)
        return
    steps = [step for workflow in project.workflows.values() for step in workflow.steps.values()]
    has_app = any(step.traits.app for step in steps)
    has_workspace = any(case.workspace for case in project.evals.values())
    is_needed = has_app or has_workspace or settings.mode == "docker" or settings.setup
    used = {_language_of(step) for step in steps}
    runtimes = [runtime for runtime, language in _LANGUAGES.items() if language in used]
    async with Sandboxes("docker", environ=environ, notify=lambda _: None) as sandboxes:
        for runtime in runtimes or [runtime_for_commands(settings)]:
            language, (image, _) = _LANGUAGES[runtime], choose_image(runtime, settings, environ)
            job = CodeJob(language, "return 1", {}, settings.timeout)
            try:
                fault = (await sandboxes.run(job, settings, project=project)).error
            except EvalbotError as error:
                fault = str(error)
            if fault is None:
                found.ok("docker", f"{image} runs {language}")
            elif is_needed or settings.image:
                found.problem("docker", fault, "see to that: these evals need a container")
            else:
                found.note("docker", fault, "only a fork's inline code needs it; see to that in CI")


def _language_of(step: Step) -> str | None:
    if app := step.traits.app:
        return app.kind
    return code.language if (code := step.inline_code) else None
