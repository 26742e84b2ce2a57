"""The `tool` step: one call, with templated arguments."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from evalbot import templates
from evalbot.spec.base import Name
from evalbot.spec.project import Project
from evalbot.spec.step import Remark, Traits
from evalbot.spec.tools import why_unknown
from evalbot.steps.base import WrittenStep
from evalbot.values import Json, JsonObject

if TYPE_CHECKING:
    from evalbot.replay.context import Replay


class ToolStep(WrittenStep):
    """Calls one tool. Its output is the tool's answer."""

    kind: Literal["tool"] = Field(description="`tool`: one call of a tool.")
    tool: Name = Field(description="A built-in tool, or one under `tools` in evalbot.yaml.")
    arguments: JsonObject = Field(
        default_factory=dict, alias="with", description="Its arguments. Each text is a template."
    )

    @property
    def traits(self) -> Traits:
        return Traits(tool=self.tool, arguments=self.arguments)

    async def run(self, replay: "Replay") -> Json:
        args = templates.render_value(self.arguments, replay.variables)
        return await replay.broker.call(self.tool, args)

    def warnings(self, project: Project) -> Iterator[Remark]:
        if message := why_unknown(self.tool, project.settings):
            yield ("tool",), message
