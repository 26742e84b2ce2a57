"""Large files, kept once for a run in a volume that its workers mount to read.

The volume belongs to a container that never starts, so that it is removed as leftovers are.
"""

import asyncio
import io
import tarfile
import tempfile
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import IO, Any

from evalbot.errors import Unavailable
from evalbot.sandbox.docker.engine import DOCKER_ERRORS, Image, explain
from evalbot.sandbox.docker.leftovers import container_name


class Store:
    def __init__(
        self, client: Any, image: Image, folder: str, files: Iterable[tuple[str, bytes, int]]
    ) -> None:
        """Reads the files, and begins to send them."""
        self._client = client
        self._name = container_name()
        # One thread fills and removes it, so no cancellation can come between.
        self._thread = ThreadPoolExecutor(1)
        self._filled = self._thread.submit(self._fill, image, folder, _archive(files))

    async def holder(self) -> str:
        """The container's name, once the files are there."""
        try:
            await asyncio.shield(asyncio.wrap_future(self._filled))
        except DOCKER_ERRORS as error:
            raise Unavailable(f"Docker could not store large files: {explain(error)}") from error
        return self._name

    async def remove(self) -> None:
        removal = self._thread.submit(self._client.remove_container, self._name, force=True, v=True)
        self._thread.shutdown(wait=False)
        with suppress(*DOCKER_ERRORS):
            await asyncio.wrap_future(removal)

    def _fill(self, image: Image, folder: str, archive: IO[bytes]) -> None:
        with archive:
            self._client.create_container(
                image.id, name=self._name, entrypoint=["true"], volumes=[folder]
            )
            self._client.put_archive(self._name, folder, archive)


def _archive(files: Iterable[tuple[str, bytes, int]]) -> IO[bytes]:
    spool = tempfile.TemporaryFile()  # noqa: SIM115
    with tarfile.open(fileobj=spool, mode="w") as archive:
        for place, data, mode in files:
            member = tarfile.TarInfo(place)
            member.size, member.mode, member.mtime = len(data), mode, 10**9
            archive.addfile(member, io.BytesIO(data))
    spool.seek(0)
    return spool
