"""Lets the person and the step take turns, until one of them or a limit ends it."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable

from msgspec.structs import replace

from evalbot.errors import StepFailed, TimedOut, Unavailable
from evalbot.models.clock import time_limit
from evalbot.models.conversation import Message
from evalbot.replay.agent import converse
from evalbot.replay.chats import HoldsChats
from evalbot.replay.context import Replay
from evalbot.replay.conversation.messages import answer_in, continued, messages_in
from evalbot.replay.conversation.person import Person
from evalbot.replay.llm import first_request
from evalbot.results import ToolCall
from evalbot.spec.scenario import Scenario
from evalbot.spec.step import Prompt, Step
from evalbot.values import Json, JsonObject, dig, to_json

RunStep = Callable[[Step, Replay], Awaitable[Json]]


class Dialogue(ABC):
    def __init__(self, scenario: Scenario, replay: Replay) -> None:
        self._scenario, self._replay = scenario, replay
        self._transcript: list[JsonObject] = []
        # The chat alone, with the person's messages in a row as one; or as the app returned it.
        self._chat: list[JsonObject] = []

    async def hold(self, person: Person) -> JsonObject:
        replay = self._replay
        replay.asked_a_model = not self._scenario.turns
        replay.broker.state = dict(self._scenario.state)
        try:
            async with time_limit(self._scenario.max_seconds, replay.session, person.session):
                ended_by = await self._take_turns(person)
        except TimeoutError:
            ended_by = "max_seconds"
            if self._scenario.turns:
                replay.output_so_far = self._output(ended_by)
                seconds = self._scenario.max_seconds
                raise TimedOut(f"its turns took more than {seconds:g} s") from None
        except StepFailed:
            replay.output_so_far = self._output("failure")
            raise
        if not self._chat:
            raise Unavailable("the conversation ended before the simulated user had written")
        replay.hit_a_limit = ended_by != "user"
        return self._output(ended_by)

    async def _take_turns(self, person: Person) -> str:
        turn = await person.take_turn()
        for turns_left in reversed(range(self._scenario.most_answers)):
            self._transcript += turn.actions
            if not turn.messages:
                return "user"
            self._transcript += ({"role": "user", "content": text} for text in turn.messages)
            heard = await self._answer("\n\n".join(turn.messages))
            if turn.ends:
                return "user"
            if turns_left:
                turn = await person.take_turn(heard)
        return "max_turns"

    async def _answer(self, said: str) -> str:
        """Returns what the person gets to know of the step's turn."""
        calls = self._replay.broker.calls
        earlier = len(calls)
        self._chat.append({"role": "user", "content": said})
        known = {"messages": [*self._chat], "state": self._replay.broker.state}
        self._replay.variables["inputs"] = self._replay.variables["inputs"] | known
        text = await self._reply(said)
        self._transcript.append({"role": "assistant", "content": text})
        self._replay.turns.append((self._output("user"), calls[earlier:]))
        match = self._replay.broker.names.match
        seen = [c for c in calls[earlier:] if any(match(p, c.tool) for p in self._scenario.reveal)]
        return "\n\n".join([text or "(The assistant wrote nothing.)", *map(_notice, seen)])

    @abstractmethod
    async def _reply(self, said: str) -> str:
        """Adds the answer to the chat, and returns it."""

    def _noted(self, answer: str) -> str:
        self._chat.append({"role": "assistant", "content": answer})
        return answer

    def _output(self, ended_by: str) -> JsonObject:
        answers = [entry["content"] for entry in self._transcript if entry["role"] == "assistant"]
        return {
            "text": answers[-1] if answers else "",
            "transcript": [*self._transcript],
            "state": self._replay.broker.state,
            "ended_by": ended_by,
        }


class WorkflowDialogue(Dialogue):
    """Each message starts a run of the workflow."""

    def __init__(
        self, scenario: Scenario, replay: Replay, run: Callable[[], Awaitable[Json]]
    ) -> None:
        super().__init__(scenario, replay)
        self._run = run

    async def _reply(self, said: str) -> str:
        replay = self._replay
        assert isinstance(replay.workflow, HoldsChats)
        replay.workflow.start_turn(said, replay)
        output = await self._run()
        if stop := replay.error or replay.failure:
            raise stop
        return self._noted(replay.workflow.answer_in(output))


class StepDialogue(Dialogue):
    def __init__(self, scenario: Scenario, step: Step, replay: Replay, run_step: RunStep) -> None:
        super().__init__(scenario, replay)
        self._step, self._run_step = step, run_step
        # The chat as a model step's provider has it, tool calls included.
        self._messages: list[Message] = []

    async def _reply(self, said: str) -> str:
        if prompt := self._step.traits.prompt:
            return self._noted(await self._ask_model(prompt, said))
        self._replay.tracer.heard(said)
        self._replay.tracer.replied(text := await self._ask_code())
        return text

    async def _ask_model(self, prompt: Prompt, said: str) -> str:
        step, replay = self._step, self._replay
        request = first_request(prompt, replay.project, replay.variables)
        opening, system = [*request.messages], request.system
        # The person's messages take the prompt's place, so it joins the instructions.
        if opening and isinstance(opening[-1], str) and (last := opening.pop()) != said:
            system = "\n\n".join(filter(None, [system, str(last)]))
        self._messages = self._messages or opening
        self._messages.append(said)
        try:
            async with time_limit(step.timeout, replay.session):
                request = replace(request, system=system or None)
                return (await converse(prompt, request, self._messages, replay)).text
        except TimeoutError:
            raise TimedOut(f"a turn timed out after {step.timeout:g} s") from None

    async def _ask_code(self) -> str:
        result = await self._run_code()
        if self._step.traits.gives == "stdout":
            has_parts = isinstance(result["data"], dict) and "text" in result["data"]
            result = result["data"] if has_parts or messages_in(result["data"]) else result["text"]
        state = dig(result, "state")
        if isinstance(state, dict):
            self._replay.broker.state = state
        text = result if isinstance(result, str) else dig(result, "text")
        returned = messages_in(result)
        if isinstance(state, dict | None) and returned:
            self._chat = continued(self._chat, returned)
            return text if isinstance(text, str) else answer_in(self._chat)
        if isinstance(state, dict | None) and isinstance(text, str):
            return self._noted(text)
        raise StepFailed(
            "in a conversation it has to return text, {text, state} or a list of messages"
        )

    async def _run_code(self) -> Json:
        step, replay = self._step.in_conversation(), self._replay
        # Each turn may give a score once, and the last one counts.
        earlier, replay.scores = replay.scores, []
        try:
            return await self._run_step(step, replay)
        finally:
            replay.scores = list({s.name: s for s in (*earlier, *replay.scores)}.values())


def _notice(call: ToolCall) -> str:
    result = to_json(call.error or call.answer)
    return f"(Outside the chat, you see this: {call.tool} {to_json(call.args)} → {result})"
