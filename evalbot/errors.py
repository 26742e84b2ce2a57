"""What can go wrong, sorted by whose fault it is."""

from collections.abc import Iterable
from dataclasses import dataclass


class EvalbotError(Exception):
    """An expected fault: its message is the whole story, so no traceback is shown."""


class UsageError(EvalbotError):
    """The command or its files are wrong. Nothing is replayed."""


@dataclass(frozen=True, order=True)
class Problem:
    file: str
    line: int
    message: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.message}"


class InvalidFiles(UsageError):
    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = sorted(set(problems))
        super().__init__("\n".join(map(str, self.problems)))


class CannotEvaluate(EvalbotError):
    """evalbot could not tell whether the step is right: the outcome is `error`."""


class Unavailable(CannotEvaluate):
    """An outage or a spent budget: the same files might replay at another time."""


class MissingKey(CannotEvaluate):
    """The environment variable that holds a model's key, or its address, is unset or empty."""

    def __init__(self, variable: str, model: str, what: str = "key") -> None:
        super().__init__(f"{variable} is not set; it is the {what} for {model}")


class NeedsStub(CannotEvaluate):
    """A tool call has no answer. A command that replays no eval puts its own advice after `why`."""

    def __init__(self, tool: str, why: str, stub: str = "{returns: …}") -> None:
        super().__init__(f"{why}; add a stub to the eval: `stubs: {{{tool}: {stub}}}`")
        self.tool, self.why = tool, why


class FilesWanted(Exception):
    """The app reached into a folder that was left out, so the replay has to start over with it."""


class StepFailed(EvalbotError):
    """The step itself went wrong: the outcome is `failed`."""


class LimitReached(StepFailed):
    """The step ran out of turns, time or output tokens."""


class TimedOut(LimitReached):
    """The step ran out of time, which a busy machine can cause too."""
