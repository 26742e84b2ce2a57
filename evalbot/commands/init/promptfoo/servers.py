"""An HTTP provider on this machine as an `http` step, which lacks only the line that starts it."""

import re
from collections.abc import Sequence
from urllib.parse import urlsplit

from evalbot.commands.init.promptfoo import nunjucks
from evalbot.commands.init.promptfoo.cases import Test
from evalbot.commands.init.promptfoo.entry import Entry
from evalbot.commands.init.promptfoo.prompts import Prompt
from evalbot.commands.init.promptfoo.providers import Provider, headers_of
from evalbot.values import Json, JsonObject

_ADDRESS = re.compile(
    r"https?://(localhost|127\.0\.0\.1|0\.0\.0\.0)(:\d{1,4}|:[1-5]\d{4})?(/[^{]*)?"
)
_FIELD = re.compile(r"json((?:\.[A-Za-z_]\w*|\[\d+\])+)")
_PROMPT = re.compile(r"\{\{\s*prompt\s*\}\}")
_NO_START = "echo 'Replace this with the line that starts your server.' >&2; exit 1"
_KEYS = ("url", "method", "headers", "body", "transformResponse", "responseParser")


def server_of(entry: Entry) -> Provider | None:
    settings = entry["config"]
    address = str(settings["url"].value or entry["id"].value)
    if not (_ADDRESS.fullmatch(address) and isinstance(settings["body"].value, dict)):
        return None
    settings.note_unknown_keys(_KEYS)
    url = urlsplit(address)
    step: JsonObject = {"kind": "http", "run": _NO_START, "port": url.port or 80}
    step["method"] = str(settings["method"].value or "POST").upper()
    step["path"] = (url.path or "/") + (f"?{url.query}" if url.query else "")
    if headers := headers_of(settings, "the step's `env` can give the server a dummy key"):
        step["headers"] = headers
    picked = settings["transformResponse"] or settings["responseParser"]
    expression, transforms = str(picked.value or "").strip(), list[Entry]()
    if field := _FIELD.fullmatch(expression):
        step["output"] = f"data{field[1]}"
    elif picked.names_a_file or "\n" in expression or "=>" in expression:
        raise picked.refusal("only a `transformResponse` that is one expression is converted")
    elif picked:
        body = f"const text = output, json = JSON.parse(text);\nreturn {expression}"
        transforms.append(picked.holding(body))
    lacking = "evalbot starts the server itself: write the line that does so as each step's `run`"
    entry.source.unconverted.append(entry.problem(lacking))
    return Provider(entry, "server", {}, step, tuple(transforms))


def as_request(prompt: Prompt, server: Provider, tests: Sequence[Test]) -> None:
    """Puts the prompt into the request's body."""
    body = server.entry["config"]["body"]
    if not prompt.step.keys() <= {"kind", "prompt", "prompt_file"}:
        raise body.refusal("only a plain text can be sent to a server")
    [text], variables = prompt.templates, [test.variables for test in tests]

    def filled(value: Json) -> Json:
        if isinstance(value, dict):
            return {key: filled(item) for key, item in value.items()}
        if isinstance(value, list):
            return [filled(item) for item in value]
        if not isinstance(value, str):
            return value
        pieces = _PROMPT.split(value)
        if any(nunjucks.mentions(piece, {"prompt": None}) for piece in pieces):
            raise body.refusal("a filter on `prompt` is not converted")
        prompt.templates.append(text.join(nunjucks.translated(body, p, variables) for p in pieces))
        return prompt.templates[-1]

    if file := prompt.step.get("prompt_file"):
        body.note(f"`{file}` is copied into the workflow; edits to the file are not tested")
    prompt.step = (server.request or {}) | {"with": filled(body.value)}
