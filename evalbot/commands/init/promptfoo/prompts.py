"""promptfoo's prompts as `llm` steps. A file that needs no change stays where it is."""

import csv
import io
import posixpath
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from evalbot import templates
from evalbot.commands.init.promptfoo import nunjucks, scripts
from evalbot.commands.init.promptfoo.cases import Test
from evalbot.commands.init.promptfoo.entry import FILE, Entry, slug
from evalbot.commands.init.promptfoo.providers import Provider, params_of, with_name
from evalbot.documents.document import Document
from evalbot.errors import InvalidFiles
from evalbot.json_text import parse_json
from evalbot.loading.path_slips import file_meant
from evalbot.values import Json, JsonObject, dig, in_texts, to_json

_PATH = re.compile(r"[^\s{}]+\.(txt|md|j2|jsonl?|ya?ml|csv|py|[cm]?[jt]s)(:[\w.]+)?")
_SEPARATOR = re.compile(r"^[ \t]*---[ \t]*$", re.M)
_SERVICES = ("langfuse://", "portkey://", "helicone://")
MAKER = "make_prompt"
_ROLES = {"system": "system", "developer": "system", "user": "user", "assistant": "assistant"}


@dataclass(frozen=True)
class Written:
    """One prompt, as promptfoo reads it."""

    entry: Entry
    text: str
    label: str | None = None
    file: str | None = None
    # It names the function that makes the prompt.
    program: Entry | None = None


@dataclass
class Prompt:
    # What a test or a provider may call it.
    names: list[str]
    step: JsonObject
    # Its templates, those in files too.
    templates: list[str]
    # As the config has it.
    raw: str
    # For a step of another kind: a template, or data that holds some.
    value: Json = None
    # The step that makes it.
    maker: JsonObject | None = None
    inputs: JsonObject = field(default_factory=dict)
    # That holds all of its text, as it is.
    file: str | None = None

    def is_among(self, allowed: Entry | None) -> bool:
        if allowed is None or allowed.value is None:
            return True
        patterns = [re.escape(str(item.value)).replace(r"\*", ".*") for item in allowed.each()]
        return any(re.fullmatch(f"{p}(:.*)?", n, re.S) for p in patterns for n in self.names)


def prompts_of(config: Entry, tests: list[Test], provider: Provider) -> dict[str, Prompt]:
    """By the key of its step."""
    prompts: dict[str, Prompt] = {}
    listed = config["prompts"]
    if isinstance(listed.value, dict) and not (listed["id"] or listed["raw"]):
        entries = [e.holding({"id": raw, "label": e.value}) for raw, e in listed.items().items()]
    else:
        entries = listed.each() or [config.holding("{{prompt}}")]
    for entry in entries:
        with config.source.noting():
            for written in _written(entry):
                with config.source.noting():
                    prompt = _Converter(written, tests, provider).prompt(provider)
                    stem = posixpath.splitext(posixpath.basename(written.file or ""))[0]
                    name = slug(written.label or stem) or "prompt"
                    prompts[slug(name, prompts)] = prompt
    return prompts


def _written(entry: Entry) -> Iterator[Written]:
    raw = entry["raw"] or entry["file"] or entry["id"] or entry
    if entry["file"] and not entry["raw"]:
        raw.note(
            "promptfoo has no `file` here, and sent the `id` as the prompt; this sends the file"
        )
    if not isinstance(raw.value, str):
        raise entry.refusal("a prompt is a text, or a mapping with `raw` or `id`")
    is_file = raw.names_a_file or _PATH.fullmatch(raw.value)
    if raw.value.startswith(_SERVICES):
        raise raw.refusal("a prompt that a service gives is not converted")
    own_id = entry["id"].value if raw.place[-1:] != ("id",) else None
    label = entry["label"].value or own_id
    label = None if label is None else str(label)
    if raw.value.startswith("exec:"):
        yield Written(entry, raw.value, label, program=raw)
        return
    if not is_file:
        yield Written(entry, raw.value, label)
        return
    if script := raw.script:
        yield Written(entry, raw.value, label or script[1], script[0], raw)
        return
    for path in raw.paths():
        if raw.holding(path).script:
            raise raw.refusal("name each program that makes a prompt by itself")
        for text in _texts_in(raw, path):
            yield Written(entry, text, label, path)


def _texts_in(entry: Entry, path: str) -> list[str]:
    text = entry.text_in(path)
    match posixpath.splitext(path)[1]:
        case ".txt":
            texts = [part.strip() for part in _SEPARATOR.split(text)]
        case ".jsonl":
            texts = text.split("\n")
        case ".csv" if "," in text:
            texts = [row.get("prompt") or "" for row in csv.DictReader(io.StringIO(text))]
        case ".csv":
            texts = re.sub(r"(?i)\Aprompt\s*\n", "", text).split("\n")
        case ".yaml" | ".yml":
            data = _as_yaml(text)
            texts = [text if data is None else data if isinstance(data, str) else to_json(data)]
        case _:
            texts = [text]
    if not (texts := [text for text in texts if text.strip()]):
        raise entry.refusal(f"`{path}` has no prompt")
    return texts


def _as_yaml(text: str) -> Json:
    with suppress(InvalidFiles):
        content, problems, _ = Document("prompt.yaml", text).read()
        return None if problems else content
    return None


def as_json(text: str) -> Json:
    with suppress(ValueError):
        return parse_json(text)
    return None


def _is_chat(data: Json) -> bool:
    return isinstance(data, list) and bool(data) and all(dig(item, "role") for item in data)


class _Converter:
    def __init__(self, written: Written, tests: Sequence[Test], provider: Provider) -> None:
        self.written, self.entry = written, written.entry
        names = [written.label, dig(self.entry.value, "id"), written.file or written.text]
        names += [posixpath.basename(written.file)] if written.file else []
        self.result = Prompt(
            [str(name) for name in names if name], {"kind": "llm"}, [], written.text
        )
        self.tests = [test for test in tests if self.result.is_among(test.keys.get("prompts"))]
        self.variables = [test.variables for test in self.tests]
        # Any other provider gets a picture as a text.
        self.images = {name for test in self.tests for name in test.images if provider.model}

    def prompt(self, provider: Provider) -> Prompt:
        text, step = self.written.text, self.result.step
        data = _as_yaml(text) if text.lstrip().startswith("- role:") else as_json(text)
        is_data = isinstance(data, list | dict) or text.lstrip().startswith("- role:")
        affixed = self._with_affixes(text)
        if self.written.program and affixed == text:
            self._made_by(self.written.program, provider)
        elif self.written.program:
            raise self.entry.refusal("`prefix` and `suffix` are not converted for a function")
        elif provider.request and isinstance(data, list | dict) and affixed == text:
            self.result.value = in_texts(data, lambda t: self._template(self._content(t)[0]))
        elif _is_chat(data) and affixed == text:
            step |= self._chat(data)
            self.result.value = in_texts(data, self._translated)
        elif is_data and not provider.request:
            raise self.entry.refusal("this prompt is data, but no plain list of `{role, content}`")
        else:
            step |= self._text("prompt", affixed, self.written.file)
            self.result.value, self.result.file = self.result.templates[-1], step.get("prompt_file")
            if not provider.request:
                self._as_chat_if_it_gives_one()
        if self.written.file not in (None, *step.values()) and not self.written.program:
            self.entry.note_copy(self.written.file)
        if provider.system and not provider.request:
            self._add_system(provider.system, provider.system_file)
        if params := params_of(self.entry["config"]):
            if provider.request or params.keys() & {"tools", "functions"}:
                raise self.entry["config"].refusal("move this `config` to the provider")
            step["params"] = params
        return self.result

    def _add_system(self, text: str, its_file: str | None) -> None:
        step = self.result.step
        if not step.keys() & {"system", "system_file"}:
            step |= self._text("system", text, its_file)
            return
        self.entry.note_copy(its_file)
        if file := step.pop("system_file", None):
            self.entry.note_copy(file)
            step["system"] = self.entry.text_in(file)
        step["system"] = "\n".join(filter(None, [self._template(text), step.get("system")]))

    def _made_by(self, program: Entry, provider: Provider) -> None:
        named = {"id": with_name(provider.entry)[1], "label": provider.entry["label"].value}
        context = {"provider": named, "config": self.entry["config"].value or {}}
        if (line := program.value.removeprefix("exec:")) != program.value:
            self.result.maker = scripts.command(program, line, {"context": context}, "print_prompt")
        else:
            self.result.maker = scripts.called(program, MAKER, {"context": context})
        self.result.step["messages"] = f"{{{{ steps.{MAKER}.output.messages }}}}"
        self.result.value = f"{{{{ steps.{MAKER}.output.text }}}}"

    def _with_affixes(self, text: str) -> str:
        if any(test.option("prefix") for test in self.tests):
            text = "{{ prompt_prefix }}" + text
        if any(test.option("suffix") for test in self.tests):
            text += "{{ prompt_suffix }}"
        return text

    def _translated(self, content: str) -> str:
        return nunjucks.translated(self.entry, self._content(content)[0], self.variables)

    def _template(self, text: str) -> str:
        template = nunjucks.translated(self.entry, text, self.variables)
        if shown := self.images.intersection(nunjucks.defaults_for(template)):
            raise self.entry.refusal(f"the picture `{min(shown)}` stands in a text")
        given = {name for variables in self.variables for name in variables}
        braced = {name for _, name in templates.in_single_braces(template)}
        for name in sorted((braced & given).difference(nunjucks.defaults_for(template))):
            self.entry.note(
                f"`{{{name}}}` is not filled in, here as in promptfoo; double its braces"
            )
            unfilled = rf"(?<!\{{)\{{ *{re.escape(name)} *\}}"
            template = re.sub(unfilled, r"{% raw %}\g<0>{% endraw %}", template)
        self.result.templates.append(template)
        return template

    def _text(self, key: str, text: str, file: str | None) -> JsonObject:
        template = self._template(text)
        if file and template.strip() == self.entry.text_in(file).strip():
            return {f"{key}_file": file}
        self.entry.note_copy(file)
        is_like_a_path = file_meant(template, self.entry.file, self.entry.source.version)
        return {key: "{% raw %}" + template + "{% endraw %}" if is_like_a_path else template}

    def _as_chat_if_it_gives_one(self) -> None:
        """promptfoo looks for messages in a prompt once it is rendered."""
        template, step = self.result.templates[-1], self.result.step
        texts = [nunjucks.render(template, variables) for variables in self.variables]
        chats = [_is_chat(as_json(text)) for text in texts]
        if any(chats) and not all(chats):
            raise self.entry.refusal("this prompt gives messages for some tests, and not for all")
        if any(chats):
            step.pop("prompt", step.pop("prompt_file", None))
            step["messages"] = template
        elif re.match(r'\s*\[\s*\{\s*"role"', template):
            raise self.entry.refusal("this prompt's JSON is broken once the variables are in it")

    def _chat(self, data: list[JsonObject]) -> JsonObject:
        for message in data:
            if message["role"] not in _ROLES or message.keys() - {"role", "content", "name"}:
                raise self.entry.refusal("messages with tool calls are not converted")
        messages, first, last = list(data), {}, {}
        if _ROLES[messages[0]["role"]] == "system" and isinstance(messages[0].get("content"), str):
            first = self._text("system", *self._content(messages.pop(0)["content"]))
        if dig(messages[-1:], 0, "role") == "user" and isinstance(messages[-1].get("content"), str):
            last = self._text("prompt", *self._content(messages.pop()["content"]))
        if not (messages or last):
            raise self.entry.refusal("this prompt has no message of a user's")
        between = [{"role": _ROLES[m["role"]], "content": self._parts(m)} for m in messages]
        return first | ({"messages": between} if between else {}) | last

    def _content(self, content: str) -> tuple[str, str | None]:
        if not content.startswith(FILE):
            return content, None
        path = self.entry.path_of(content)
        return self.entry.text_in(path), path

    def _parts(self, message: JsonObject) -> Json:
        content = message.get("content")
        if isinstance(content, list):
            return [self._part(part) for part in content]
        return self._part({"text": content})

    def _part(self, part: Json) -> Json:
        if isinstance(written := dig(part, "text"), str):
            text, file = self._content(written)
            self.entry.note_copy(file)
            return self._template(text)
        picture = dig(part, "image_url", "url") or dig(part, "source", "data")
        named = re.fullmatch(r"(?:data:[^,]*,)?\{\{\s*(\w+)\s*\}\}", str(picture))
        if not named or any(named[1] not in test.images for test in self.tests):
            raise self.entry.refusal("a message may hold text, and pictures of the repository")
        return {"file": f"{{{{ inputs.{named[1]} }}}}"}
