"""`sandbox.services`: a database or the like, which runs beside the app."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from evalbot.deferring import no_items
from evalbot.spec.base import Name, ScalarText, Spec


def _variable_name(name: str) -> str:
    if "=" in name or "\0" in name:
        raise ValueError("is not the name of an environment variable")
    return name


VariableName = Annotated[Name, AfterValidator(_variable_name)]
HostName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_][A-Za-z0-9_.-]*$")]


class SandboxService(Spec):
    image: Name = Field(description="The Docker image. It needs /bin/sh.")
    command: list[ScalarText] | None = Field(
        default=None, description="Arguments in place of the image's own command."
    )
    env: dict[VariableName, ScalarText] = Field(
        default_factory=dict, description="Its environment variables."
    )
    ready: Name = Field(description="A line for /bin/sh that succeeds once the service answers.")
    seed: Name | None = Field(
        default=None, description="A line for /bin/sh that fills the service before each replay."
    )
    seed_files: list[Name] = Field(
        default_factory=no_items, description="The files that `seed` needs, as paths or globs."
    )
    run_in: Literal["service", "app"] = Field(
        default="service",
        description="Whose container `ready` and `seed` run in. The app's has its packages and "
        "all its files, as a migration needs.",
    )
