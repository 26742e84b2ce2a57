"""The `agent` step: a model calls tools until it has an answer."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal

from msgspec.structs import replace
from pydantic import Field

from evalbot.deferring import no_items
from evalbot.spec.base import Name
from evalbot.spec.project import Project
from evalbot.spec.step import Prompt, Remark
from evalbot.spec.tools import why_unknown
from evalbot.steps.llm import ModelStep
from evalbot.values import Json

if TYPE_CHECKING:
    from evalbot.replay.context import Replay


class AgentStep(ModelStep):
    """Lets a model call tools until it has an answer. Its output is `{text, data}`."""

    kind: Literal["agent"] = Field(description="`agent`: a model that calls tools in a loop.")
    tools: list[Name] = Field(
        default_factory=no_items,
        description="The tools that the model is offered: built-in ones, or those under `tools` "
        "in evalbot.yaml.",
    )
    max_turns: int = Field(
        default=10, ge=1, description="The step fails if it has no answer after this many replies."
    )

    def _prompt(self) -> Prompt:
        return replace(super()._prompt(), tools=self.tools, max_turns=self.max_turns)

    async def run(self, replay: "Replay") -> Json:
        from evalbot.replay.agent import converse
        from evalbot.replay.llm import first_request, output_of

        prompt = self._prompt()
        request = first_request(prompt, replay.project, replay.variables)
        return output_of(await converse(prompt, request, list(request.messages), replay))

    def problems(self, project: Project) -> Iterator[Remark]:
        yield from super().problems(project)
        if not project.settings_are_valid:
            return
        for index, tool in enumerate(self.tools):
            if message := why_unknown(tool, project.settings):
                yield ("tools", index), message
