"""The containers that a run can have: its engine, images and layers, each fetched once."""

import threading
from collections.abc import Callable, Mapping
from functools import partial
from weakref import WeakKeyDictionary

from evalbot.errors import Unavailable
from evalbot.sandbox.attempts import Attempts
from evalbot.sandbox.docker.container import ContainerWorker
from evalbot.sandbox.docker.engine import Image, connect, fetch_image
from evalbot.sandbox.docker.layers import INSTALLED, Builder, Recipe, recipe_of
from evalbot.sandbox.docker.leftovers import remove_leftovers
from evalbot.sandbox.own_code.program import Surroundings
from evalbot.sandbox.programs import Program
from evalbot.sandbox.worker import NoDocker, Worker
from evalbot.spec.project import Project


class Containers:
    def __init__(
        self, environ: Mapping[str, str], trusted: bool, attempts: Attempts, closed: threading.Event
    ) -> None:
        self._environ = environ
        self._trusted = trusted
        self._attempts = attempts
        self._closed = closed
        self._recipes: WeakKeyDictionary[Project, Recipe] = WeakKeyDictionary()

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

    def workers(self, image: Image, program: Program, memory: int) -> Callable[[], Worker]:
        return partial(ContainerWorker, self._client, image, program, memory)

    def surroundings(self, image: Image) -> Surroundings:
        if image.working_folder == INSTALLED:
            return Surroundings(True, image.environ, INSTALLED, linked=None)
        # An image that was made for the app may hold an older copy of its files too.
        return Surroundings(True, image.environ, image.working_folder.rstrip("/") or None)
