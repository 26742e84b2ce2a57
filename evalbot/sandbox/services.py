"""Starts `sandbox.services` anew for one replay, in the network of that replay's own worker."""

import asyncio
from collections.abc import Hashable
from copy import copy
from typing import TYPE_CHECKING

from evalbot.errors import CannotEvaluate
from evalbot.sandbox.own_code.cores import Cores
from evalbot.sandbox.placement import Placement
from evalbot.sandbox.workspace import LiveWorkspace
from evalbot.spec.project import Project
from evalbot.spec.services import SandboxService

if TYPE_CHECKING:
    from evalbot.sandbox.docker.service import ServiceContainer

# To get ready and be seeded, however short a step's own time is.
LEAST_SECONDS = 60


class ServiceStarter:
    def __init__(self, place: Placement, cores: Cores) -> None:
        self._place = place
        self._cores = cores
        # A project whose services have never started is not waited for again.
        self._outcomes: dict[Hashable, CannotEvaluate | None] = {}

    async def start(
        self, project: Project, live: LiveWorkspace, started: list["ServiceContainer"]
    ) -> None:
        """Adds each container to `started`, for the caller to close however this ends."""
        settings, containers = project.settings.sandbox, self._place.containers
        beside, seconds = live.worker, max(LEAST_SECONDS, settings.timeout)
        services = [
            await containers.service(s, project, beside) for s in settings.services.values()
        ]
        async with self._cores.take(at_most=seconds / 4):
            if failure := self._outcomes.get(project):
                raise copy(failure)
            for container in services:
                started.append(container)
                await container.launch()
            for (name, service), container in zip(settings.services.items(), services, strict=True):
                if problem := await _problem(service, container, live, seconds):
                    failure = CannotEvaluate(f"the service `{name}` {problem}")
                    self._outcomes.setdefault(project, failure)
                    raise copy(failure)
        self._outcomes[project] = None


async def require_running(project: Project, started: list["ServiceContainer"]) -> None:
    """What an app does without its database says nothing about the app."""
    for name, container in zip(project.settings.sandbox.services, started, strict=False):
        if not await container.is_alive():
            raise CannotEvaluate(
                f"the service `{name}` ended during the replay, perhaps for `sandbox.memory`. "
                f"Its log ends:\n{container.log[-800:].strip()}"
            )


async def _problem(
    service: SandboxService, container: "ServiceContainer", live: LiveWorkspace, seconds: float
) -> str | None:
    problem, log = await container.problem(seconds), ""
    if not problem and service.run_in == "app":
        problem, log = await _prepared_by_app(service, container, live, seconds)
    return problem and f"{problem}. Its log ends:\n{(container.log + log)[-800:].strip()}"


async def _prepared_by_app(
    service: SandboxService, container: "ServiceContainer", live: LiveWorkspace, seconds: float
) -> tuple[str | None, str]:
    from evalbot.sandbox.docker.service import late, preparation

    exports = [f"{name}={value}" for name, value in service.env.items()]
    line = ["/bin/sh", "-c", preparation(service, live.app_folder)]
    path = f"{live.app_folder}/.venv/bin:{live.app_folder}/node_modules/.bin"
    script = f'exec env "PATH={path}:$PATH" "$@"'
    ran = asyncio.create_task(live.script(script, [*exports, *line], "", seconds))
    gone = asyncio.create_task(container.lines.read())
    try:
        await asyncio.wait([ran, gone], return_when=asyncio.FIRST_COMPLETED)
    finally:
        ran.cancel()
        gone.cancel()
    if not ran.done():
        return "did not start", ""
    if (result := ran.result()).status == "timed_out":
        return late(seconds), result.logs
    is_seeded = result.status == "returned" and result.value["exit"] == 0
    return None if is_seeded else "did not start", result.logs
