"""The containers that a run can have: its engine, images and layers, each fetched once."""

import threading
from collections.abc import Callable, Mapping
from functools import partial
from weakref import WeakKeyDictionary

from evalbot.errors import Unavailable
from evalbot.repo.version import Version
from evalbot.sandbox.attempts import Attempts
from evalbot.sandbox.docker.container import ContainerWorker
from evalbot.sandbox.docker.engine import Image, connect, fetch_image
from evalbot.sandbox.docker.layers import INSTALLED, Builder, Recipe, files_of, recipe_of
from evalbot.sandbox.docker.leftovers import remove_leftovers
from evalbot.sandbox.docker.service import ServiceContainer
from evalbot.sandbox.docker.store import Store
from evalbot.sandbox.own_code.files import StoredFile, contents
from evalbot.sandbox.own_code.program import Surroundings
from evalbot.sandbox.programs import Program
from evalbot.sandbox.worker import NoDocker, Worker
from evalbot.spec.project import Project
from evalbot.spec.services import SandboxService


class Containers:
    def __init__(
        self, environ: Mapping[str, str], trusted: bool, attempts: Attempts, closed: threading.Event
    ) -> None:
        self._environ = environ
        self._trusted = trusted
        self._attempts = attempts
        self._closed = closed
        self._recipes: WeakKeyDictionary[Project, Recipe] = WeakKeyDictionary()
        self.stores: dict[tuple[StoredFile, ...], Store] = {}

    async def image(self, name: str, project: Project | None) -> Image:
        """With the project's `sandbox.setup` on it. Raises NoDocker if there is no base."""
        once, remedy = self._attempts.once, "start Docker"
        try:
            self._client = await once(connect, self._environ)
            await once(remove_leftovers, self._client)
            remedy = "set `sandbox.image` (or EVALBOT_IMAGE) to an image that Docker can get"
            base = await once(fetch_image, self._client, name, self._closed, key=name)
        except Unavailable as error:
            raise NoDocker(str(error), remedy) from error
        if not (project and project.settings.sandbox.setup):
            return base
        if project not in self._recipes:
            self._recipes[project] = recipe_of(project)
        recipe = self._recipes[project]
        builder = Builder(self._client, self._environ, self._trusted, self._closed)
        return await once(Builder.layer, builder, base, recipe, key=(base, recipe))

    async def store(
        self, image: Image, version: Version, files: tuple[StoredFile, ...], folder: str
    ) -> str:
        """The container that has these files in a volume at `folder`."""
        if files not in self.stores:
            self.stores[files] = Store(self._client, image, folder, contents(version, files))
        return await self.stores[files].holder()

    async def service(
        self, service: SandboxService, project: Project, beside: Worker
    ) -> ServiceContainer:
        """Not yet launched."""
        assert isinstance(beside, ContainerWorker)
        name, memory = service.image, project.settings.sandbox.memory_bytes
        image = await self._attempts.once(fetch_image, self._client, name, self._closed, key=name)
        files = files_of(project, service.seed_files, "seed_files")
        return ServiceContainer(self._client, image, service, files, beside.name, memory)

    def workers(self, image: Image, program: Program, memory: int) -> Callable[[], Worker]:
        return partial(ContainerWorker, self._client, image, program, memory)

    def surroundings(self, image: Image) -> Surroundings:
        if image.working_folder == INSTALLED:
            return Surroundings(True, image.environ, INSTALLED, linked=None)
        # An image that was made for the app may hold an older copy of its files too.
        return Surroundings(True, image.environ, image.working_folder.rstrip("/") or None)
