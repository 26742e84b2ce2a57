"""`kind: http`: a request to the app's own server, which is started for each replay."""

import dataclasses
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Literal, Self
from urllib.parse import quote

from msgspec import structs
from pydantic import Field, model_validator

from evalbot import templates
from evalbot.deferring import no_items
from evalbot.documents.document import Place
from evalbot.errors import StepFailed
from evalbot.json_text import parse_json
from evalbot.spec.base import Name, ScalarText, Spec
from evalbot.spec.step import Traits
from evalbot.steps.app import ShellStep
from evalbot.values import Json, JsonObject, dig, to_json, walk
from evalbot.wording import gist

if TYPE_CHECKING:
    from evalbot.replay.context import Replay
    from evalbot.sandbox.protocol import AppJob

HeaderName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_.-]+$")]


class Request(Spec):
    method: Literal["GET", "POST", "PUT", "PATCH", "DELETE"] | None = Field(
        default=None, description="By default POST if there is a body, else GET."
    )
    path: Name = Field(default="/", description="The path, with any query. It is a template.")
    headers: dict[HeaderName, ScalarText] = Field(
        default_factory=dict, description="The request's headers. Each value is a template."
    )
    arguments: Json = Field(
        default=None, alias="with", description="The request's JSON body. Each text is a template."
    )
    body: str | None = Field(
        default=None,
        description="In place of `with`: a body that is sent as it is, such as a form. It is a "
        "template.",
    )

    @model_validator(mode="after")
    def _has_one_body(self) -> Self:
        if self.body is not None and self.arguments is not None:
            raise ValueError("has both `with` and `body`; keep one")
        return self

    def rendered(self, variables: JsonObject) -> JsonObject:
        headers = {name.lower(): templates.render(v, variables) for name, v in self.headers.items()}
        if spoilt := next((k for k, v in headers.items() if re.search(r"[^\t -~]", v)), None):
            raise StepFailed(f"`headers.{spoilt}` may hold only one line of ASCII")
        path = "/" + templates.render(self.path, variables).removeprefix("/")
        body = self.body and templates.render(self.body, variables)
        if self.arguments is not None:
            body = to_json(templates.render_value(self.arguments, variables))
            headers = {"content-type": "application/json"} | headers
        return {
            "method": self.method or ("GET" if body is None else "POST"),
            "path": quote(path, safe="/?&=%+:@,;", errors="replace"),
            "headers": headers,
            "body": body,
        }


class HttpStep(Request, ShellStep):
    """Starts the app's server, and sends it a request. Its output is the response."""

    kind: Literal["http"] = Field(description="`http`: a request to the app's own server.")
    line: Name = Field(
        alias="run", description="A line for /bin/sh that starts the server. It is not a template."
    )
    port: int = Field(
        ge=1, le=65535, description="The port that the server listens on. It also gets it as $PORT."
    )
    before: list[Request] = Field(
        default_factory=no_items,
        description="Requests that are sent first, such as a login. Their cookies are kept.",
    )

    def _shell_line(self) -> str:
        return self.line

    @property
    def traits(self) -> Traits:
        return structs.replace(super().traits, gives="value" if self.output else "reply")

    def templates(self) -> Iterator[tuple[Place, str]]:
        yield from super().templates()
        yield ("path",), self.path
        yield ("body",), self.body or ""
        for name, source in self.headers.items():
            yield ("headers", name), source
        for place, value in walk([request.written() for request in self.before]):
            if isinstance(value, str):
                yield ("before", *place), value

    async def run(self, replay: "Replay") -> Json:
        """In a conversation the server lives on between turns, as it may keep the history."""
        from evalbot.replay.server import Exchange, answer_in, error_in, output_of

        request, exchange = self.rendered(replay.variables), replay.state(Exchange)
        if not exchange.job:
            exchange.start(super().run(replay))
            replay.until_step_ends.push_async_exit(exchange.close)
            for opening in self.before:
                output = output_of(await exchange.ask(opening.rendered(replay.variables)))
                if output["status"] >= 400:
                    await exchange.finish()
                    raise StepFailed(f"in `before`, {_refusal(output)}")
        response = await exchange.ask(request)
        if not replay.person:
            return await exchange.finish()
        output = output_of(response)
        if output["status"] >= 300 or error_in(output) is not None:
            await exchange.finish()
            raise _refusal(output)
        answer = self._picked(output) if self.output else output["data"]
        said = answer if isinstance(answer, str) else answer_in(answer)
        return {"text": output["text"] if said is None else said, "state": _state_in(output)}

    def _job(self, replay: "Replay") -> "AppJob":
        from evalbot.replay.server import Exchange

        job = super()._job(replay)
        app = dataclasses.replace(job.app, port=self.port, ports=(self.port,))
        client = replay.state(Exchange).next_request
        return dataclasses.replace(job, app=app, arguments=None, client=client)

    def _output(self, returned: Json) -> Json:
        from evalbot.replay.server import error_in, output_of

        match returned:
            case {"exit": 0, "stdout": str(response), "stderr": str(printed)}:
                output = output_of(parse_json(response))
                # `output` drops the status, so a refusal would pass for an answer.
                if (
                    output["status"] >= (300 if self.output else 500)
                    or error_in(output) is not None
                ):
                    raise _refusal(output, printed)
                return output
            case {"exit": 1, "stderr": str(printed)}:
                raise StepFailed(f"the server failed: {printed.strip()}")
        return super()._output(returned)


def _refusal(output: JsonObject, printed: str = "") -> StepFailed:
    from evalbot.replay.server import error_in

    log = f"; its log ends: {printed.strip()[-400:]}" if printed.strip() else ""
    if (error := error_in(output)) is not None:
        return StepFailed(f"the server's stream has an error: {gist(error, 300)}{log}")
    return StepFailed(f"the server answered {output['status']}: {gist(output['text'], 300)}{log}")


def _state_in(output: JsonObject) -> Json:
    state = dig(output["data"], "state")
    return state if isinstance(state, dict) else None
