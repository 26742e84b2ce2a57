"""`sandbox.setup`: a layer on the image, built once for each content. Building blocks."""

import copy
import io
import shlex
import tarfile
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from docker.errors import ImageNotFound
from docker.types import LogConfig

from evalbot.errors import CannotEvaluate, Unavailable
from evalbot.repo.version import EXECUTABLE, BadFile
from evalbot.sandbox.docker.engine import DOCKER_ERRORS, Image, explain, inspect_image
from evalbot.sandbox.docker.leftovers import container_name
from evalbot.spec.project import Project
from evalbot.values import digest

REPOSITORY = "evalbot-setup"
BUILD_SECONDS = 30 * 60
# The commands run where the app will, so that the absolute paths that they write down hold.
# That folder is scratch in a replay, so what they leave there is kept here, and linked to.
APP = "/tmp/app"
INSTALLED = "/opt/evalbot-setup"
_PROXIES = ("HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY", "https_proxy", "http_proxy", "no_proxy")
_BEFORE = f"""\
export PATH="{APP}/.venv/bin:{APP}/node_modules/.bin:$PATH" DEBIAN_FRONTEND=noninteractive
export PIP_NO_CACHE_DIR=1 PIP_BREAK_SYSTEM_PACKAGES=1 PIP_ROOT_USER_ACTION=ignore
export UV_NO_CACHE=1 UV_COMPILE_BYTECODE=1 npm_config_cache=/tmp/npm-cache
"""
# A workspace's package is a relative link out of node_modules. It must lead to the app's copy.
_AFTER = f"""\
find {APP} -type l -path '*/node_modules/*' | while read -r link; do
  target=$(readlink -f "$link") || continue
  case $target in */node_modules/*) ;; {APP}/*) ln -sfn "$target" "$link" ;; esac
done
cd / && mkdir -p /opt && rm -rf {INSTALLED} /tmp/npm-cache && mv {APP} {INSTALLED}
chmod a+x /root 2>/dev/null || true
"""


# Each file's path, bytes, and whether it is executable.
Files = tuple[tuple[str, bytes, bool], ...]


@dataclass(frozen=True)
class Recipe:
    commands: tuple[str, ...]
    files: Files


def recipe_of(project: Project) -> Recipe:
    settings = project.settings.sandbox
    return Recipe(
        tuple(settings.setup), files_of(project, settings.setup_files, "sandbox.setup_files")
    )


def files_of(project: Project, globs: list[str], key: str) -> Files:
    version = project.version
    try:
        paths = sorted(set(version.glob(globs)).intersection(project.app_files()))
        files = [(p, version.read_as_committed(p), version.modes()[p] == EXECUTABLE) for p in paths]
    except BadFile as error:
        raise CannotEvaluate(f"`{key}`: {error}") from None
    return tuple(files)


@dataclass(frozen=True)
class Builder:
    client: Any
    environ: Mapping[str, str]
    trusted: bool
    abandoned: threading.Event

    def layer(self, base: Image, recipe: Recipe) -> Image:
        files = [(path, data.hex(), executable) for path, data, executable in recipe.files]
        # A fork's build is never reused for trusted code, whatever it was built from.
        tag = digest([base.id, _BEFORE, _AFTER, recipe.commands, files, self.trusted])[:32]
        try:
            with suppress(ImageNotFound):
                return inspect_image(self.client, f"{REPOSITORY}:{tag}", base.name)
            self._build(base, recipe, tag)
            return inspect_image(self.client, f"{REPOSITORY}:{tag}", base.name)
        except DOCKER_ERRORS as error:
            raise Unavailable(f"Docker could not run `sandbox.setup`: {explain(error)}") from error

    def _build(self, base: Image, recipe: Recipe, tag: str) -> None:
        """In one container, as each line of a Dockerfile would cost a layer of its own."""
        limits = self.client.create_host_config(
            # The host's network brings its VPN and its mirrors, and also its loopback services.
            network_mode="host" if self.trusted else "bridge",
            security_opt=["no-new-privileges"],
            pids_limit=4096,
            log_config=LogConfig(type="json-file", config={"max-size": "1m"}),
        )
        container = self.client.create_container(
            base.id,
            name=container_name(),
            entrypoint=["/bin/sh", "-ec", self._script(recipe)],
            user="0:0",
            use_config_proxy=False,
            healthcheck={"test": ["NONE"]},
            host_config=limits,
        )
        try:
            self.client.put_archive(container, "/", archive_of(recipe.files))
            self.client.start(container)
            if problem := self._wait(container):
                log = self.client.logs(container, tail=20).decode(errors="replace").strip()
                message = f"`sandbox.setup` {problem} on {base.name}. Its log ends:\n{log[-2000:]}"
                raise CannotEvaluate(message)
            path = f"{INSTALLED}/.venv/bin:{INSTALLED}/node_modules/.bin:{base.environ['PATH']}"
            changes = ["ENTRYPOINT []", f"WORKDIR {INSTALLED}", f'ENV PATH="{path}"']
            patient = copy.copy(self.client)
            vars(patient).update(vars(self.client), timeout=BUILD_SECONDS)
            patient.commit(container, REPOSITORY, tag, changes=changes)
        finally:
            with suppress(*DOCKER_ERRORS):
                self.client.remove_container(container, force=True, v=True)

    def _script(self, recipe: Recipe) -> str:
        # An address with a password in it is a secret.
        proxies = {name: self.environ.get(name, "") for name in _PROXIES if self.trusted}
        lines = [f"export {k}={shlex.quote(v)}" for k, v in proxies.items() if v and "@" not in v]
        for command in map(shlex.quote, recipe.commands):
            lines += [f"printf '$ %s\\n' {command}", f"cd {APP}", f"/bin/sh -ec {command} 2>&1"]
        return _BEFORE + "\n".join([*lines, _AFTER])

    def _wait(self, container: object) -> str | None:
        """Returns what went wrong."""
        deadline = time.monotonic() + BUILD_SECONDS
        while (state := self.client.inspect_container(container)["State"])["Running"]:
            if self.abandoned.wait(0.2):
                raise Unavailable("`sandbox.setup` was interrupted")
            if time.monotonic() > deadline:
                return f"did not finish in {BUILD_SECONDS // 60} minutes"
        return f"failed with status {state['ExitCode']}" if state["ExitCode"] else None


def archive_of(files: Files) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        folder = tarfile.TarInfo(APP.lstrip("/"))
        folder.type, folder.mode = tarfile.DIRTYPE, 0o755
        archive.addfile(folder)
        for path, data, executable in files:
            member = tarfile.TarInfo(f"{folder.name}/{path}")
            member.size, member.mode = len(data), 0o755 if executable else 0o644
            # Wheels are zip files, which cannot hold a time before 1980.
            member.mtime = 10**9
            archive.addfile(member, io.BytesIO(data))
    return buffer.getvalue()
