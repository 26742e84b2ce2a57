"""An eval's `check`: a command that tests its workspace afterwards, unseen by the step."""

import posixpath
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, field_validator

from evalbot.deferring import no_items
from evalbot.spec.base import Name, Seconds, Spec


class HiddenCheck(Spec):
    command: Name = Field(description="Lines for `/bin/sh -e`. Status 0 passes.")
    files: Any = Field(
        default_factory=no_items,
        json_schema_extra={
            "type": ["array", "object", "string"],
            "items": {"type": "string"},
            "additionalProperties": {"type": "string"},
        },
        description="Files that are copied in for the command: paths in the repository, or those "
        "paths by their places in the workspace.",
    )
    timeout_secs: Seconds | None = Field(
        default=None, description="Seconds after which the command fails."
    )

    @field_validator("command")
    @classmethod
    def _runs_something(cls, command: str) -> str:
        if not command.strip() or "\0" in command:
            raise ValueError("must be a shell line, such as `make test`")
        return command

    @field_validator("files")
    @classmethod
    def _are_paths(cls, files: Any) -> Any:
        files = [files] if isinstance(files, str) else files
        paths = list(files.values()) if isinstance(files, dict) else files
        if not (isinstance(paths, list) and all(isinstance(p, str) and p for p in paths)):
            raise ValueError("must be a list of paths, or a mapping from places to paths")
        for place in files if isinstance(files, dict) else ():
            if posixpath.normpath(place).split("/")[0] in ("", "..") or "\0" in place:
                raise ValueError(f"`{place}` is no place inside the workspace")
        return files


def spelt_out(check: Any) -> Any:
    """A `check` as a mapping. A line alone is the command."""
    return check if check is None or isinstance(check, dict) else {"command": check}


WrittenCheck = Annotated[
    HiddenCheck | None, BeforeValidator(spelt_out, json_schema_input_type=str | HiddenCheck | None)
]
