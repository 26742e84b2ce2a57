"""The person: a script, or the `user` model with its part to play and the things it can do."""

from dataclasses import dataclass, field

from evalbot.errors import CannotEvaluate, Unavailable
from evalbot.models.client import Session
from evalbot.models.conversation import Message, OfferedTool, Request, ToolAnswer, ToolRequest
from evalbot.replay.broker import Broker, ToolFailed
from evalbot.repo.version import BadFile
from evalbot.spec.project import Project
from evalbot.spec.scenario import Scenario
from evalbot.spec.settings import Tool
from evalbot.values import JsonObject, to_text

# Replies in a row that only act, and say nothing.
MOST_SILENT_REPLIES = 6
END_MARK = "[END]"
OPENING = "(The chat is open. Write your first message.)"

SYSTEM = f"""\
You play a person who is chatting with an assistant. Stay in that part: never act as the assistant.
Write only what the person would type. Give information when it is asked for, and invent none that
your part or the chat does not give you.
When you have what you came for, or clearly will not get it, end the chat: call end_conversation,
or write {END_MARK}.

Your part:
"""


@dataclass
class PersonTurn:
    messages: list[str] = field(default_factory=list)
    # What the person did outside the chat, as entries of the transcript.
    actions: list[JsonObject] = field(default_factory=list)
    ends: bool = False


class Person:
    def __init__(
        self, scenario: Scenario, project: Project, session: Session, broker: Broker
    ) -> None:
        """`broker` answers the person's own tools, which are no calls of the step's."""
        self.scenario, self._project = scenario, project
        self.session, self._broker = session, broker
        self._messages: list[Message] = []
        self._tools = list(self._offered().values())
        self._script = [turn.say for turn in scenario.turns]

    async def take_turn(self, heard: str = OPENING) -> PersonTurn:
        if self.scenario.prompt is None:
            said = self._script.pop(0)
            return PersonTurn([said], ends=not self._script)
        model, turn = self._project.settings.model("user"), PersonTurn()
        self._messages.append(heard)
        for _ in range(MOST_SILENT_REPLIES):
            request = Request(model, [*self._messages], SYSTEM + self.scenario.prompt, self._tools)
            reply = await self.session.generate(request)
            if reply.stop != "done":
                raise Unavailable(f"the simulated user's reply was {reply.stop.replace('_', ' ')}")
            self._messages.append(reply)
            turn.messages += filter(None, [reply.text.replace(END_MARK, "").strip()])
            turn.ends |= END_MARK in reply.text
            if answers := [await self._act(wanted, turn) for wanted in reply.tool_requests]:
                self._messages.append(tuple(answers))
            if turn.messages or turn.ends:
                return turn
            if not answers:
                break
        raise Unavailable("the simulated user wrote no message")

    async def _act(self, wanted: ToolRequest, turn: PersonTurn) -> ToolAnswer:
        try:
            if wanted.problem:
                raise ToolFailed(wanted.problem)
            if wanted.name in self.scenario.tools:
                action = {"role": "user", "tool": wanted.name, "args": wanted.args}
                turn.actions.append(action)
                action["answer"] = await self._broker.call(wanted.name, wanted.args)
                return ToolAnswer(wanted.id, to_text(action["answer"]))
            if wanted.name == "end_conversation":
                turn.ends = True
            elif wanted.name == "send_file":
                turn.messages.append(self._file(to_text(wanted.args.get("name"))))
            else:
                turn.messages += filter(None, [to_text(wanted.args.get("text") or "").strip()])
        except ToolFailed as error:
            return ToolAnswer(wanted.id, f"Error: {error}", failed=True)
        return ToolAnswer(wanted.id, "Done.")

    def _file(self, name: str) -> str:
        if name not in self.scenario.files:
            raise ToolFailed(f"you have no file `{name}`")
        try:
            return (
                f"[Attached file: {name}]\n{self._project.version.text(self.scenario.files[name])}"
            )
        except BadFile as error:
            raise CannotEvaluate(str(error)) from None

    def _offered(self) -> dict[str, OfferedTool]:
        tools = [
            _tool(
                "send_message", "Sends one of several messages in a row", text={"type": "string"}
            ),
            _tool("end_conversation", "Ends the chat"),
        ]
        if names := list(self.scenario.files):
            only_if_asked = "Sends one of your files. Only do so when the assistant asks for it"
            tools.append(_tool("send_file", only_if_asked, name={"type": "string", "enum": names}))
        for name, own in self.scenario.tools.items():
            tool = own or self._project.settings.tools.get(name) or Tool()
            tools.append(OfferedTool(name, tool.description, tool.parameters))
        return {tool.name: tool for tool in tools}


def _tool(tool: str, description: str, **properties: JsonObject) -> OfferedTool:
    parameters = {"type": "object", "properties": properties, "required": list(properties)}
    return OfferedTool(tool, description, parameters)
