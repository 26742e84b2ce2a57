"""Gets each version's files ready for workers: packed once, with the large ones in a store."""

import asyncio
import dataclasses
import math
import os
import tempfile
from collections.abc import Hashable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from evalbot.sandbox.own_code.files import PackedApp, StoredFile, contents, pack, place_of
from evalbot.sandbox.placement import Placement
from evalbot.spec.project import Project

if TYPE_CHECKING:
    from evalbot.sandbox.docker.engine import Image

# Where containers find the store.
STORE = "/opt/evalbot-files"


class Copies:
    def __init__(self, place: Placement) -> None:
        self._place = place
        self._packed: WeakKeyDictionary[Project, dict[Hashable, PackedApp]] = WeakKeyDictionary()

    async def of(
        self,
        project: Project,
        image: "Image | None",
        hidden: frozenset[str] = frozenset(),
        far: frozenset[str] = frozenset(),
    ) -> tuple[PackedApp, "Image | None"]:
        """The files, and the image with their store. The `far` folders may be left out."""
        # Packages that were installed elsewhere are linked to the copy by what it holds.
        around = self._place.containers.surroundings(image) if image else None
        if not around or (around.installed and around.linked):
            far = frozenset()
        packed, left_out = self._packed.setdefault(project, {}), hidden - project.hidden_files
        if (key := (left_out, far)) not in packed:
            if image:
                # A worker holds its files twice, in memory, and has to leave room for the app.
                room = project.settings.sandbox.memory_bytes // 4
                packed[key] = pack(project, left_out, far, STORE, room)
            else:
                packed[key] = pack(project, left_out, far, self._folder.name, math.inf)
                self._store_locally(project, packed[key].stored)
        files = packed[key]
        self._place.refuse_if_closed()
        if image and files.stored:
            holder = await self._place.containers.store(image, project.version, files.stored, STORE)
            image = dataclasses.replace(image, volumes_from=holder)
        return files, image

    async def close(self) -> None:
        """For when no worker is left."""
        if "_folder" in vars(self):
            self._folder.cleanup()
        if "containers" in vars(self._place):
            await asyncio.gather(*(s.remove() for s in self._place.containers.stores.values()))

    @cached_property
    def _folder(self) -> tempfile.TemporaryDirectory[str]:
        return tempfile.TemporaryDirectory(prefix="evalbot-files-")

    def _store_locally(self, project: Project, files: tuple[StoredFile, ...]) -> None:
        root = Path(self._folder.name)
        new = [file for file in files if not (root / place_of(file)).exists()]
        for place, data, mode in contents(project.version, new):
            (root / place).parent.mkdir(exist_ok=True)
            (root / place).write_bytes(data)
            os.chmod(root / place, mode)
