"""Reaching a Docker engine and getting an image. Everything here blocks."""

import threading
from collections.abc import Mapping
from typing import Any

import docker
from docker.errors import DockerException, ImageNotFound

from evalbot.errors import Unavailable
from evalbot.values import shorten

# The client passes on the errors of `requests`, which are OSErrors.
DOCKER_ERRORS = (DockerException, OSError)


def connect(environ: Mapping[str, str]) -> docker.APIClient:
    try:
        # Given an empty mapping, the client would read this process's environment.
        client = docker.from_env(environment={"DOCKER_HOST": "", **environ}, timeout=10).api
    except (*DOCKER_ERRORS, ValueError) as error:
        raise Unavailable("no Docker engine answers") from error
    client.timeout = 120
    return client


def fetch_image(client: docker.APIClient, name: str, abandoned: threading.Event) -> str:
    """Returns the image's id, so that a tag which moves cannot change it during a run."""
    try:
        try:
            return _image_id(client, name)
        except ImageNotFound:
            for progress in client.pull(name, stream=True, decode=True):
                if abandoned.is_set() or "error" in progress:
                    raise DockerException(progress.get("error", "interrupted")) from None
            return _image_id(client, name)
    except DOCKER_ERRORS as error:
        raise Unavailable(f"the image {name} cannot be had ({explain(error)})") from error


def _image_id(client: Any, name: str) -> str:
    return str(client.inspect_image(name)["Id"])


def explain(error: Exception) -> str:
    return shorten(" ".join(str(getattr(error, "explanation", None) or error).split()), 300)
