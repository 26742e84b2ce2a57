"""The kinds of step that a workflow file can hold. Each is one file, and is listed here."""

from typing import Annotated

from pydantic import Discriminator, Field, Tag

from evalbot.steps import agent, app, http, inline, llm, tool

# `kind: python` and `kind: javascript` are each two kinds, told apart by `call`.
_Code = Annotated[
    Annotated[inline.InlineStep, Tag("inline code")] | Annotated[app.CallStep, Tag("own code")],
    Discriminator(lambda written: "inline code" if written.get("call") is None else "own code"),
]

AnyKind = Annotated[
    llm.LlmStep | agent.AgentStep | _Code | http.HttpStep | app.CommandStep | tool.ToolStep,
    Field(discriminator="kind"),
]
