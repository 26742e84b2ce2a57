"""A way into an app that a step can take."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from evalbot.plan.paths import show
from evalbot.spec.step import Language
from evalbot.values import JsonObject

FUNCTION = "a function"


@dataclass(frozen=True)
class Entry:
    # What it is, as in "a LangGraph graph".
    what: str
    language: Language
    path: str
    # Its name in the file.
    name: str
    # The step's key.
    key: str
    # The step's keys, other than `cwd` and `env`.
    step: JsonObject
    trigger: JsonObject
    # Among entries of one kind, the higher is the likelier.
    likelihood: tuple[int, ...] = ()
    # The folder that it runs in, where that is not the one that lists its dependencies.
    cwd: str | None = None
    # The folder from which the app imports its own modules, if the step has to say.
    import_root: str | None = None
    # The source of a Python file that the step calls, if it cannot call the app itself.
    adapter: str | None = None
    # What the user has to add to the step.
    lacks: Sequence[str] = field(default_factory=tuple)
    # Of a server: the paths of all its routes.
    routes: Sequence[str] = field(default_factory=tuple)

    @property
    def call(self) -> str:
        """As `init --call` takes it."""
        return f"{self.path}{':' if self.language == 'python' else '#'}{self.name}"

    @property
    def is_function(self) -> bool:
        return self.what == FUNCTION


def from_trigger(key: str) -> str:
    return "{{ " + show(("trigger", key)) + " }}"
