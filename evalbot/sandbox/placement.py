"""Whether a job runs in a container or locally, and what it finds there."""

import threading
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from evalbot.errors import Unavailable
from evalbot.sandbox.attempts import Attempts
from evalbot.sandbox.docker.images import choose_image
from evalbot.sandbox.local import UNCONFINED, LocalRuntime, find_confined, find_runtime
from evalbot.sandbox.own_code.local_tools import find_surroundings
from evalbot.sandbox.own_code.program import Surroundings
from evalbot.sandbox.programs import Runtime
from evalbot.sandbox.worker import NoDocker
from evalbot.spec.project import Project
from evalbot.spec.settings import SandboxMode, SandboxSettings
from evalbot.spec.step import Language

if TYPE_CHECKING:
    from evalbot.sandbox.docker.containers import Containers
    from evalbot.sandbox.docker.engine import Image

_NAMES = {"python": "Python", "javascript": "JavaScript"}


class Placement:
    def __init__(
        self,
        mode: SandboxMode,
        environ: Mapping[str, str],
        notify: Callable[[str], None],
        trusted: bool,
        root: Path | None,
    ) -> None:
        self.mode = mode if trusted else "docker"
        self.attempts = Attempts()
        self.closed = threading.Event()
        self._environ = environ
        self._notify = notify
        self._trusted = trusted
        self._root = root
        self._notices: set[str] = set()

    async def image(
        self, runtime: Runtime, settings: SandboxSettings, project: Project | None
    ) -> "Image | None":
        """For own code and workspaces. None where the user asked to run them locally."""
        try:
            return await self._image(runtime, settings, project)
        except NoDocker as error:
            raise _no_sandbox(*error.args) from None

    async def for_inline_code(
        self,
        language: Language,
        runtime: Runtime,
        settings: SandboxSettings,
        project: Project | None,
    ) -> "Image | LocalRuntime":
        try:
            if image := await self._image(runtime, settings, project):
                return image
            return await self.attempts.once(find_runtime, language, self._environ, key=language)
        except NoDocker as error:
            cause, remedy = error.args
        if self.mode != "auto":
            raise _no_sandbox(cause, remedy)
        confined = await self.attempts.once(
            find_confined, language, self._environ, self._root, key=language
        )
        if confined is None:
            raise _no_sandbox(f"{cause}, and this system cannot confine {_NAMES[language]}", remedy)
        how = "in QuickJS" if confined.runtime == "quickjs" else "confined by the kernel"
        if (notice := f"Code runs locally, {how}, because {cause}.") not in self._notices:
            self._notices.add(notice)
            self._notify(notice)
        return confined

    async def _image(
        self, runtime: Runtime, settings: SandboxSettings, project: Project | None
    ) -> "Image | None":
        """Raises NoDocker where a confined process could stand in for the container."""
        self.refuse_if_closed()
        if self.mode == "local":
            return None
        name, takes_setup = choose_image(runtime, settings, self._environ)
        try:
            return await self.containers.image(name, project if takes_setup else None)
        except NoDocker as error:
            cause, remedy = error.args
            if not self._trusted:
                raise Unavailable(f"a fork's code needs Docker, but {cause}: {remedy}") from None
            if takes_setup and (settings.setup or settings.image):
                # Here the code would meet other packages than those that the settings ask for.
                needs = "`sandbox.setup`" if settings.setup else "`sandbox.image`"
                raise Unavailable(
                    f"{_no_sandbox(cause, remedy)}. It runs without {needs}"
                ) from None
            raise

    @cached_property
    def containers(self) -> "Containers":
        from evalbot.sandbox.docker.containers import Containers

        return Containers(self._environ, self._trusted, self.attempts, self.closed)

    async def local_surroundings(self) -> Surroundings:
        # Raises where there can be no local sandbox.
        find_runtime("python", self._environ)
        return await self.attempts.once(find_surroundings, self._environ, self._root)

    def refuse_if_closed(self) -> None:
        if self.closed.is_set():
            raise Unavailable("the sandbox is closed")


def _no_sandbox(cause: str, remedy: str) -> Unavailable:
    return Unavailable(f"{cause}: {remedy}, or use {UNCONFINED}")
