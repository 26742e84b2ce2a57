"""What can be told about a function without running its file."""

from dataclasses import dataclass

from evalbot.errors import UsageError
from evalbot.values import Json

# Any other text would be turned down.
_TEXTS = {"role": "user", "email": "someone@example.com"}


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
    return _TEXTS.get(name, f"example {name.replace('_', ' ').strip()}")


def sample_value(name: str) -> Json:
    """For a value of which only the name is known."""
    if name == "messages":
        return [{key: sample_text(key) for key in ("role", "content")}]
    return [] if name.endswith("history") else sample_text(name)
