"""A worker that is a locked-down container."""

import asyncio
import os
import socket
import struct
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import docker
from docker.errors import APIError
from docker.types import LogConfig

from evalbot.errors import CannotEvaluate, Unavailable
from evalbot.sandbox.docker.engine import DOCKER_ERRORS, Image, explain
from evalbot.sandbox.docker.leftovers import container_name
from evalbot.sandbox.programs import ENVIRONMENT, Program
from evalbot.sandbox.worker import NoRuntime, Worker

# Its value is the id of the evalbot process that the container serves.
LABEL = "evalbot.sandbox"
NOBODY = "65534:65534"
MAX_PROCESSES = 256
_FRAME_HEADER = struct.Struct(">BxxxL")


class ContainerWorker(Worker):
    """A worker in a container.

    One thread creates, reads and removes the container, so no cancellation can come between.
    """

    def __init__(
        self, client: docker.APIClient, image: Image, program: Program, memory: int
    ) -> None:
        super().__init__()
        self._client = client
        self._image = image
        self._memory = memory
        self._program = program
        self.name = container_name()
        self._loop = asyncio.get_running_loop()
        self._writer = ThreadPoolExecutor(1)
        self._socket: socket.socket | None = None
        self._closing = threading.Event()
        self._removed = asyncio.Event()

    async def launch(self) -> None:
        threading.Thread(target=self._live, name=self.name).start()

    def write(self, data: bytes) -> None:
        if self._socket and not self._closing.is_set():
            self._writer.submit(self._socket.sendall, data)

    async def close(self) -> None:
        self._closing.set()
        self._writer.shutdown(wait=False, cancel_futures=True)
        if self._socket:
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)
        await self._removed.wait()

    def start_failure(self, cause: str) -> CannotEvaluate:
        executable = self._program.command[0]
        if f"exec {executable} failed" in cause:
            return NoRuntime(
                f"the image {self._image.name} has no `{executable}` on its PATH: "
                "set `sandbox.image` (or EVALBOT_IMAGE) to one that has"
            )
        return Unavailable(
            f"a container of {self._image.name} did not start ({cause}): "
            "check the Docker engine, `sandbox.image` and `sandbox.memory`"
        )

    def _live(self) -> None:
        try:
            self._create()
            # Attached before it starts, the container ends whenever this connection does.
            streams = {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1}
            attachment: Any = self._client.attach_socket(self.name, streams)
            self._socket = connection = getattr(attachment, "_sock", attachment)
            with attachment._response, connection:
                connection.settimeout(None)
                if not self._closing.is_set():
                    self._client.start(self.name)
                    # From the other thread: a program that cannot start reads none of it.
                    self._writer.submit(connection.sendall, self._program.setup)
                    self._relay(connection)
        except (*DOCKER_ERRORS, RuntimeError) as error:  # The latter, once the writer is shut.
            self._on_loop(self.note_stderr, explain(error).encode())
        finally:
            self._on_loop(self.lines.feed_eof)
            self._remove()
            self._on_loop(self._removed.set)

    def _create(self) -> None:
        limits = self._client.create_host_config(
            auto_remove=True,
            init=True,
            network_mode="none",
            # The worker for own code gives every name this address too, and listens on 80 and 443.
            dns=["127.0.0.1"],
            # So that it is asked for names as the app wrote them.
            dns_search=["."],
            sysctls={"net.ipv4.ip_unprivileged_port_start": "0"},
            read_only=True,
            cap_drop=["ALL"],
            security_opt=["no-new-privileges"],
            mem_limit=self._memory,
            memswap_limit=self._memory,
            pids_limit=MAX_PROCESSES,
            # Files here count as memory, and a full folder must leave room for the worker.
            tmpfs={"/tmp": f"exec,mode=1777,size={self._memory // 2}"},
            volumes_from=[f"{holder}:ro"] if (holder := self._image.volumes_from) else None,
            shm_size=self._memory // 8,
            log_config=LogConfig(type="none"),
        )
        self._client.create_container(
            self._image.id,
            name=self.name,
            entrypoint=self._program.command,
            user=NOBODY,
            environment=ENVIRONMENT,
            use_config_proxy=False,
            stdin_open=True,
            healthcheck={"test": ["NONE"]},
            labels={LABEL: str(os.getpid())},
            host_config=limits,
        )

    def _relay(self, connection: socket.socket) -> None:
        with connection.makefile("rb") as frames:
            while len(header := frames.read(_FRAME_HEADER.size)) == _FRAME_HEADER.size:
                stream, size = _FRAME_HEADER.unpack(header)
                receiver = self.lines.feed_data if stream == 1 else self.note_stderr
                self._on_loop(receiver, frames.read(size))

    def _remove(self) -> None:
        with suppress(*DOCKER_ERRORS):
            try:
                self._client.remove_container(self.name, force=True, v=True)
            except APIError as error:
                if error.status_code == 409:  # The engine is already removing it.
                    self._client.wait(self.name, timeout=30, condition="removed")

    def _on_loop(self, callback: Callable[..., None], *args: bytes) -> None:
        # A second Ctrl-C closes the loop early. The container still has to go.
        with suppress(RuntimeError):
            self._loop.call_soon_threadsafe(callback, *args)
