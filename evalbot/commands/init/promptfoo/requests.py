"""The request of an HTTP provider, as templates that hold the prompt."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import quote

from evalbot.commands.init.promptfoo import environment, nunjucks
from evalbot.commands.init.promptfoo.cases import Test
from evalbot.commands.init.promptfoo.entry import Entry
from evalbot.commands.init.promptfoo.prompts import Prompt, as_json
from evalbot.commands.init.promptfoo.providers import Provider, with_files
from evalbot.privacy.masker import holds_secret
from evalbot.privacy.shapes import names_a_secret
from evalbot.values import Json, JsonObject, in_texts, to_text

_PROMPT = re.compile(r"\{\{\s*prompt\s*\}\}")
_VALUE = re.compile(r"\{\{((?:(?!\}\}).)*)\}\}", re.S)
_IN_JSON = re.compile(r'\{\{.*?\}\}|\{%.*?%\}|\\.|"', re.S)
_PROMPT_TEXT = "prompt_text"


@dataclass(frozen=True)
class Request:
    prompt: Prompt
    provider: Provider
    tests: Sequence[Test]

    def step(self) -> JsonObject:
        step, settings = self.provider.request or {}, self.provider.entry["config"]
        body = settings["body"].holding(with_files(settings["body"]))
        data = as_json(body.value) if isinstance(body.value, str) else body.value
        is_json = isinstance(data, dict | list)
        data = in_texts(data, lambda text: self._value(body, text)) if is_json else None
        if self.provider.model:
            named = (data or {}) | {"model": self.provider.model["model"]}
            return step | {"with": step["with"] | {"body": named}}
        step = step | {"path": self._path(settings, step["path"])}
        headers = self._headers(settings["headers"])
        if is_json:
            step["with"] = data
        elif body:
            text = str(body.value).strip()
            usual = "json" if re.match(r"\[|\{(?![{%])", text) else "x-www-form-urlencoded"
            name = next((key for key in headers if key.lower() == "content-type"), "content-type")
            is_escaped = "json" in headers.setdefault(name, f"application/{usual}")
            step["body"] = self._template(body, _escaped(text) if is_escaped else text)
        return step | ({"headers": headers} if headers else {})

    def _path(self, settings: Entry, path: str) -> str:
        for name, entry in settings["queryParams"].items().items():
            if names_a_secret(name) and not self._reads_only_variables(entry):
                entry.note(f"`{name}` is not copied; the step's `env` can give a dummy key")
                continue
            pieces = _VALUE.split(to_text(entry.value))
            pieces[::2] = (quote(piece, safe="") for piece in pieces[::2])
            pieces[1::2] = (f"{{{{ ({piece.strip()}) | urlencode }}}}" for piece in pieces[1::2])
            path += f"{'&' if '?' in path else '?'}{quote(name)}={''.join(pieces)}"
        return self._template(settings["url"], path)

    def _headers(self, written: Entry) -> dict[str, str]:
        headers = {}
        for name, entry in written.items().items():
            text = to_text(entry.value)
            is_key = names_a_secret(name) or holds_secret({name: text})
            text = text if is_key else environment.in_text(entry, text)
            if self._reads_only_variables(entry) or not (is_key or "{" in text):
                headers[name] = self._template(entry, text)
            else:
                entry.note(
                    f"the header `{name}` is not copied; the step's `env` can give the server a "
                    "dummy key"
                )
        return headers

    def _reads_only_variables(self, entry: Entry) -> bool:
        found = re.fullmatch(r"(?:Bearer )?\{\{\s*(\w+)\s*\}\}", to_text(entry.value))
        return bool(found and any(found[1] in test.variables for test in self.tests))

    def _value(self, body: Entry, text: str) -> Json:
        if _PROMPT.fullmatch(text):
            return self.prompt.value
        template = self._template(body, text)
        # promptfoo parses a text that is JSON once it is filled in.
        if (sole := _VALUE.fullmatch(template)) and not nunjucks.mentions(text, {"prompt": None}):
            filled = (nunjucks.render(template, test.variables) for test in self.tests)
            if all(isinstance(as_json(each), dict | list) for each in filled):
                inner = re.sub(r"\|\s*tojson\s*$", "", sole[1]).strip()
                values = (test.variables.get(inner) for test in self.tests)
                is_text = inner == sole[1].strip() and all(isinstance(v, str) for v in values)
                return f"{{{{ {inner}{' | fromjson' if is_text else ''} }}}}"
        return template

    def _template(self, entry: Entry, text: str) -> str:
        prompt, variables = self.prompt, [test.variables for test in self.tests]
        if not nunjucks.mentions(text, {"prompt": None}):
            template = nunjucks.translated(entry, text, variables)
        elif not isinstance(prompt.value, str):
            raise entry.refusal("a prompt that is data cannot stand inside a text")
        elif "{%" in text or nunjucks.mentions(_PROMPT.sub("", text), {"prompt": None}):
            renamed = nunjucks.renamed(text, {"prompt": _PROMPT_TEXT})
            own = nunjucks.translated(entry, renamed, [v | {_PROMPT_TEXT: ""} for v in variables])
            template = f"{{% set {_PROMPT_TEXT} %}}{prompt.value}{{% endset %}}{own}"
        else:
            pieces = (nunjucks.translated(entry, piece, variables) for piece in _PROMPT.split(text))
            template = prompt.value.join(pieces)
        prompt.templates.append(template)
        return template


def _escaped(text: str) -> str:
    """With each value that stands in a JSON string made fit for that."""
    is_inside = False

    def piece(found: re.Match[str]) -> str:
        nonlocal is_inside
        is_inside ^= found[0] == '"'
        if is_inside and (value := _VALUE.fullmatch(found[0])):
            return f"{{{{ (({value[1].strip()}) | string | tojson)[1:-1] }}}}"
        return found[0]

    return _IN_JSON.sub(piece, text)
