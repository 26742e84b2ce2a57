"""What a config tests: a model, or a step of another kind that is given each prompt."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import replace

from evalbot.commands.init.promptfoo import nunjucks, scripts
from evalbot.commands.init.promptfoo.cases import Test
from evalbot.commands.init.promptfoo.entry import FILE, Entry, slug
from evalbot.commands.init.promptfoo.prompts import Prompt, as_json, in_texts
from evalbot.commands.init.promptfoo.providers import (
    Provider,
    filled_in,
    provider_of,
    with_files,
    with_name,
)
from evalbot.commands.init.promptfoo.servers import server_of
from evalbot.privacy.shapes import names_a_secret
from evalbot.spec.input_files import FILE as FILE_KEY
from evalbot.spec.providers import PROVIDERS
from evalbot.values import Json, JsonObject

_PROMPT = re.compile(r"\{\{\s*prompt\s*\}\}")
_PICTURE = "a picture is converted only for a model's messages"
_NAME_ALONE = re.compile(r"\{\{\s*\w+\s*\}\}")


def target_of(entry: Entry, config: Entry) -> Provider:
    entry, name = with_name(entry)
    vendor, _, rest = name.partition(":")
    program = entry.holding(FILE + rest if vendor == "python" else name)
    if vendor in ("http", "https"):
        return server_of(entry, name, config)
    if name == "echo":
        step = scripts.adapted("echo", {})
    elif vendor == "exec":
        step = scripts.command(entry, rest, _options(entry, name, config))
    elif program.script:
        step = scripts.called(program, "provider", {"options": _options(entry, name, config)})
    elif entry["config"]["url"] and vendor not in PROVIDERS:
        return server_of(entry, name, config)
    else:
        return _with_tools(provider_of(entry, config))
    stem = posixpath.splitext(posixpath.basename(name))[0]
    return Provider(entry, slug(str(entry["label"].value or stem)) or "app", {}, step)


def _options(entry: Entry, name: str, config: Entry) -> JsonObject:
    settings = {}
    for key, setting in entry["config"].items().items():
        if names_a_secret(key) and isinstance(setting.value, str):
            setting.note(f"`{key}` is not copied; the step's `env` can give a dummy key")
        else:
            settings[key] = in_texts(with_files(setting), lambda t: filled_in(entry, t, config))
    label = {"label": entry["label"].value} if entry["label"] else {}
    return {"id": name, "config": {"basePath": "."} | settings} | label


def _with_tools(provider: Provider) -> Provider:
    """An `agent` step would go on after the calls, which are what promptfoo grades."""
    model = dict(provider.model)
    if "tools" not in (params := model.pop("params", {})):
        return provider
    if model["provider"] != "openai":
        why = "`tools` are converted only for OpenAI's chat API; write an `agent` step"
        raise provider.entry["config"]["tools"].refusal(why)
    request = {"request": {"model": model["model"]} | params}
    return replace(provider, model=model, request=scripts.adapted("tools", request))


def give(prompt: Prompt, target: Provider, tests: Sequence[Test]) -> None:
    """Makes the prompt's step the target's."""
    step, value, entry = target.request or {}, prompt.value, target.entry
    file = prompt.step.get("prompt_file")
    for test in tests:
        if test.images and (problem := test.entry.problem(_PICTURE)) not in test.unconverted:
            test.unconverted.append(problem)
    if step["kind"] == "http":
        prompt.step = step | {"with": _body(prompt, entry["config"]["body"], tests)}
    elif file and not re.search(r"\{[{%#]", _NAME_ALONE.sub("", entry.text_in(file))):
        # As an input, the file stays where it is. The adapter fills it in.
        name = slug(file).replace("-", "_")
        prompt.inputs[name] = {FILE_KEY: file}
        prompt.step = step | {"with": step["with"] | {"prompt": {"template_in": name}}}
        return
    else:
        prompt.step = step | {"with": step["with"] | {"prompt": value}}
    if file:
        entry.note(f"`{file}` is copied into the workflow; edits to the file are not tested")


def _body(prompt: Prompt, body: Entry, tests: Sequence[Test]) -> Json:
    data = as_json(body.value) if isinstance(body.value, str) else body.value
    if not isinstance(data, dict):
        return _body_by_test(body, tests)
    variables = [test.variables for test in tests]

    def filled(text: str) -> Json:
        if _PROMPT.fullmatch(text):
            return prompt.value
        pieces = _PROMPT.split(text)
        if any(nunjucks.mentions(piece, {"prompt": None}) for piece in pieces):
            raise body.refusal("a filter on `prompt` is not converted")
        if pieces[1:] and not isinstance(prompt.value, str):
            raise body.refusal("a prompt that is data cannot stand inside a text")
        own = (nunjucks.translated(body, piece, variables) for piece in pieces)
        prompt.templates.append(str(prompt.value).join(own))
        return prompt.templates[-1]

    return in_texts(data, filled)


def _body_by_test(body: Entry, tests: Sequence[Test]) -> str:
    """A template that is JSON only once it is filled in becomes an input of each case."""
    if not isinstance(body.value, str) or nunjucks.mentions(body.value, {"prompt": None}):
        raise body.refusal("only a request whose `body` is a JSON object is converted")
    for test in tests:
        data = as_json(nunjucks.rendered(body, body.value, test.variables))
        if not isinstance(data, dict):
            test.unconverted.append(test.entry.problem("the request's `body` is no JSON here"))
        test.variables["request_body"] = data
    body.note("`body` is filled in now, as each case's `request_body`")
    return "{{ inputs.request_body }}"
