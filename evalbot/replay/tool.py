"""The `tool` step: one call, with templated arguments."""

from evalbot import templates
from evalbot.replay.context import Replay
from evalbot.spec.workflow import ToolStep
from evalbot.values import Json


async def run(step: ToolStep, replay: Replay) -> Json:
    args = templates.render_value(step.arguments, replay.variables)
    return await replay.broker.call(step.tool, args)
