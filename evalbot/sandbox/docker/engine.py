"""Reaching a Docker engine and getting an image. Everything here blocks."""

import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import docker
from docker.errors import DockerException, ImageNotFound
from urllib3.exceptions import HTTPError

from evalbot.errors import Unavailable
from evalbot.wording import gist

# The client passes on the errors of `requests`, which are OSErrors, and in a stream urllib3's.
DOCKER_ERRORS = (DockerException, OSError, HTTPError)
_USUAL_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


@dataclass(frozen=True)
class Image:
    name: str
    # Containers are made from this, so that a tag which moves cannot change a run.
    id: str
    environ: Mapping[str, str] = field(compare=False)
    working_folder: str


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
            for progress in client.pull(name, stream=True, decode=True):
                error = (progress.get("errorDetail") or {}).get("message") or progress.get("error")
                if abandoned.is_set() or error:
                    raise DockerException(error or "interrupted") from None
            return inspect_image(client, name, name)
    except DOCKER_ERRORS as error:
        raise Unavailable(f"the image {name} cannot be had ({explain(error)})") from error


def inspect_image(client: Any, tag: str, name: str) -> Image:
    """`name` is what the user knows it by."""
    facts = client.inspect_image(tag)
    config = facts.get("Config") or {}
    environ = dict(item.partition("=")[::2] for item in config.get("Env") or ())
    return Image(
        name, facts["Id"], {"PATH": _USUAL_PATH} | environ, config.get("WorkingDir") or "/"
    )


def explain(error: Exception) -> str:
    return gist(str(getattr(error, "explanation", None) or error), 300)
