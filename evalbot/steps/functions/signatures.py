"""What can be told about a function without running its file."""

from dataclasses import dataclass

from evalbot.errors import UsageError
from evalbot.values import Json


class NotFound(UsageError):
    """A call's file or function is not there."""


@dataclass(frozen=True)
class Parameter:
    name: str
    # Its default, or else a value of its type.
    sample: Json
    required: bool = True
    # False where the default is computed, so that `sample` is a guess.
    is_plain: bool = True
    # For one that is not passed by name.
    positional: bool = False


@dataclass(frozen=True)
class Signature:
    parameters: list[Parameter]


def sample_text(name: str) -> str:
    return f"example {name.replace('_', ' ').strip()}"
