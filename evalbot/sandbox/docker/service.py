"""A service's container. It shares a worker's network, and ends with its connection too."""

import asyncio
import os
import shlex
from contextlib import suppress
from typing import Any

from docker.types import LogConfig

from evalbot.sandbox import wire
from evalbot.sandbox.docker.container import LABEL, ContainerWorker
from evalbot.sandbox.docker.engine import Image
from evalbot.sandbox.docker.layers import APP, Files, archive_of
from evalbot.sandbox.programs import Program
from evalbot.sandbox.worker import START_SECONDS
from evalbot.spec.services import SandboxService

# What an image's entry point needs to hand its data folder to a user of its own, and become it.
_CAPABILITIES = ["CHOWN", "DAC_OVERRIDE", "FOWNER", "SETGID", "SETUID"]
_MOST_PROCESSES = 2048
# Its arguments start the service. `{prepare}` waits for that, and seeds it. Each line
# of input asks whether it lives. A process that dies loses its command line before its sockets, and
# the container then ends before the answer.
_SCRIPT = """\
exec 3<&0 4>&1 >&2 </dev/null
(
  "$@" &
  service=$!
  (while read -r _; do
    name=; read -r name </proc/$service/cmdline; [ -n "$name" ] || sleep 5
    echo 'alive null' >&4
  done; kill $$) <&3 2>/dev/null &
  wait $service; echo "It ended with status $?."; kill $$
) &
({prepare}) || exit
echo 'ready null' >&4
wait
"""


def preparation(service: SandboxService, folder: str) -> str:
    """A shell line that waits for the service and seeds it. It prints what `ready` says."""
    ready, seed = shlex.quote(service.ready), shlex.quote(service.seed or ":")
    return (
        f'cd {folder} && last= && until said=$(/bin/sh -c {ready} 2>&1); do [ "$said" = "$last" ] '
        f'|| echo "ready: $said" >&2; last=$said; sleep 0.3; done && /bin/sh -ec {seed} >&2 '
        '|| { echo "Its seed failed with status $?." >&2; exit 1; }'
    )


def late(seconds: float) -> str:
    return f"was not ready and seeded in {seconds:g} s (`sandbox.timeout` sets more)"


class ServiceContainer(ContainerWorker):
    def __init__(
        self,
        client: Any,
        image: Image,
        service: SandboxService,
        files: Files,
        beside: str,
        memory: int,
    ) -> None:
        """`beside` is the container whose network it shares."""
        super().__init__(client, image, Program([], b""), memory)
        self._service = service
        self._files = files
        self._beside = beside

    async def problem(self, seconds: float) -> str | None:
        """Waits until it is prepared, or says why it is not."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                is_ready = await self.lines.readline() == wire.encode("ready")
                return None if is_ready else "did not start"
        return late(seconds)

    async def is_alive(self) -> bool:
        """The end of a container is heard of later than an app can notice it."""
        self.write(wire.encode("alive"))
        with suppress(TimeoutError):
            async with asyncio.timeout(START_SECONDS):
                return await self.lines.readline() == wire.encode("alive")
        return False

    @property
    def log(self) -> str:
        return self._stderr.decode(errors="replace")

    def _create(self) -> None:
        client: Any = self._client
        service, config = self._service, client.inspect_image(self._image.id)["Config"]
        arguments = config.get("Cmd") if service.command is None else service.command
        prepare = preparation(service, APP) if service.run_in == "service" else ":"
        limits = self._client.create_host_config(
            auto_remove=True,
            init=True,
            network_mode=f"container:{self._beside}",
            cap_drop=["ALL"],
            cap_add=_CAPABILITIES,
            security_opt=["no-new-privileges"],
            mem_limit=self._memory,
            memswap_limit=self._memory,
            pids_limit=_MOST_PROCESSES,
            log_config=LogConfig(type="none"),
        )
        self._client.create_container(
            self._image.id,
            name=self.name,
            entrypoint=["/bin/sh", "-c", _SCRIPT.format(prepare=prepare), "sh"],
            command=[*(config.get("Entrypoint") or ()), *(arguments or ())],
            environment=service.env,
            use_config_proxy=False,
            stdin_open=True,
            healthcheck={"test": ["NONE"]},
            labels={LABEL: str(os.getpid())},
            host_config=limits,
        )
        self._client.put_archive(self.name, "/", archive_of(self._files))
