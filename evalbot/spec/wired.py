"""A workflow whose triggers are steps, from which wires lead to the rest."""

from abc import ABC, abstractmethod

from evalbot.spec.workflow import Workflow
from evalbot.values import Json, JsonObject


class WiredWorkflow(Workflow, ABC):
    @abstractmethod
    def start_with(self, trigger: Json, key: str) -> JsonObject:
        """The output of the step that starts the run, by its key. `key` may be empty."""

    @abstractmethod
    def blank_inputs(self) -> JsonObject:
        """Stand-ins for the inputs that its steps read, and that a run may not hold."""

    @abstractmethod
    def skeleton(self) -> JsonObject | None:
        """The keys of an eval to fill in, for want of any run."""
