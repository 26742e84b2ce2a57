"""Reaching a Docker engine and getting an image. Everything here blocks."""

import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import docker
from docker.errors import DockerException, ImageNotFound, NotFound
from urllib3.exceptions import HTTPError

from evalbot.errors import Unavailable
from evalbot.wording import gist

# The client passes on the errors of `requests`, which are OSErrors, and in a stream urllib3's.
DOCKER_ERRORS = (DockerException, OSError, HTTPError)
# Seconds between attempts at a pull: registries limit their rate, and drop connections.
PULL_PAUSES = (1.0, 4.0, 10.0)
_USUAL_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


@dataclass(frozen=True)
class Image:
    name: str
    # Containers are made from this, so that a tag which moves cannot change a run.
    id: str
    environ: Mapping[str, str] = field(compare=False)
    working_folder: str
    # The container whose volume has the repository's large files.
    volumes_from: str | None = None


def connect(environ: Mapping[str, str]) -> docker.APIClient:
    try:
        # Given an empty mapping, the client would read this process's environment.
        client = docker.from_env(environment={"DOCKER_HOST": "", **environ}, timeout=10).api
    except (*DOCKER_ERRORS, ValueError) as error:
        raise Unavailable("no Docker engine answers") from error
    client.timeout = 120
    return client


def fetch_image(client: docker.APIClient, name: str, abandoned: threading.Event) -> Image:
    try:
        try:
            return inspect_image(client, name, name)
        except ImageNotFound:
            _pull_with_retries(client, name, abandoned)
            return inspect_image(client, name, name)
    except DOCKER_ERRORS as error:
        raise Unavailable(f"the image {name} cannot be had ({explain(error)})") from error


def _pull_with_retries(client: docker.APIClient, name: str, abandoned: threading.Event) -> None:
    for pause in PULL_PAUSES:
        try:
            return _pull(client, name, abandoned)
        except NotFound:  # The registry has no such image, or none for this user.
            raise
        except DOCKER_ERRORS:
            if abandoned.wait(pause):
                raise
    return _pull(client, name, abandoned)


def _pull(client: docker.APIClient, name: str, abandoned: threading.Event) -> None:
    for progress in client.pull(name, stream=True, decode=True):
        error = (progress.get("errorDetail") or {}).get("message") or progress.get("error")
        if abandoned.is_set() or error:
            raise DockerException(error or "interrupted")


def inspect_image(client: Any, tag: str, name: str) -> Image:
    """What the engine knows of an image. `name` is what the user knows it by."""
    facts = client.inspect_image(tag)
    config = facts.get("Config") or {}
    environ = dict(item.partition("=")[::2] for item in config.get("Env") or ())
    return Image(
        name, facts["Id"], {"PATH": _USUAL_PATH} | environ, config.get("WorkingDir") or "/"
    )


def explain(error: Exception) -> str:
    return gist(str(getattr(error, "explanation", None) or error), 300)
