"""What a config tests: a model, or a step of another kind that is given each prompt."""

import posixpath
import re
from collections.abc import Callable, Sequence

from evalbot.commands.init.promptfoo import environment, nunjucks, scripts
from evalbot.commands.init.promptfoo.cases import GIVEN_OUTPUT, Test
from evalbot.commands.init.promptfoo.entry import FILE, Entry, slug
from evalbot.commands.init.promptfoo.http import server_of
from evalbot.commands.init.promptfoo.prompts import Prompt
from evalbot.commands.init.promptfoo.providers import (
    PARAMS,
    Provider,
    provider_of,
    with_files,
    with_name,
)
from evalbot.commands.init.promptfoo.requests import Request
from evalbot.commands.init.promptfoo.tools import with_tools
from evalbot.privacy.shapes import names_a_secret
from evalbot.spec.input_files import FILE as FILE_KEY
from evalbot.spec.providers import PROVIDERS
from evalbot.values import Json, JsonObject, in_texts, to_json

_PICTURE = "a picture is not converted beside `tools`, or in a request to a model's address"
_ABOUT_TEST = re.compile(r"(?s)\A(?=.*\btest\b)(?=.*\b(metadata|description)\b)")
_NAME_ALONE = re.compile(r"\{\{\s*\w+\s*\}\}")


class Targets:
    """The config's providers, and then those that tests name or change."""

    def __init__(self, config: Entry) -> None:
        self.config, self.all = config, list[Provider]()
        for entry in (config["providers"] or config["targets"]).loaded():
            with config.source.noting():
                self.all.append(target_of(entry, config))
        self._listed = range(len(self.all))
        self._own: dict[str, int] = {}

    def groups(self, tests: list[Test]) -> list[tuple[list[Provider], list[Test]]]:
        """The providers that can share their steps and checks, with their tests. Models first."""
        groups: dict[tuple[int, ...], list[Test]] = {}
        for test in tests:
            alike: dict[int | str, list[int]] = {}
            with self.config.source.noting():
                for index in dict.fromkeys(self._changed(i, test) for i in self._of(test)):
                    provider = self.all[index]
                    how = to_json(
                        [provider.entry["transform"].value, provider.system, provider.system_file]
                    )
                    alike.setdefault(index if provider.request else how, []).append(index)
            for indexes in alike.values():
                groups.setdefault(tuple(indexes), []).append(test)
        order = sorted(groups, key=lambda g: (bool(self.all[g[0]].request), g[0], -len(g)))
        return [([self.all[index] for index in group], groups[group]) for group in order]

    def _of(self, test: Test) -> Sequence[int]:
        if own := test.keys.get("provider"):
            return [self._added(["own", own.value], lambda: self._of_its_own(own))]
        allowed = test.keys.get("providers")
        if allowed is None or not isinstance(allowed.value, list):
            return self._listed
        if found := [i for i in self._listed if _is_named(self.all[i].entry, allowed.value)]:
            return found
        raise allowed.refusal("no converted provider has this name")

    def _of_its_own(self, own: Entry) -> Provider:
        provider = target_of(own, self.config)
        # promptfoo would apply each listed provider's `transform`, and not this one's.
        if any(each.entry["transform"] for each in (provider, *self.all)):
            raise own.refusal("a test's own provider is not converted beside a `transform`")
        return provider

    def _changed(self, index: int, test: Test) -> int:
        """A test may give the output itself, or parameters of the model in its `options`."""
        provider = self.all[index]
        entry, name = with_name(provider.entry)
        if test.keys.get("providerOutput"):
            step = {"kind": "javascript", "code": f"return inputs.{GIVEN_OUTPUT}"}
            given = Provider(entry, "given", {}, step)
            return self._added(["given", entry["transform"].value], lambda: given)
        options = {
            key: e for key, e in test.options.items() if key in PARAMS and e.value is not None
        }
        if not (options and provider.model) or entry["config"]["body"]:
            for key, option in options.items():
                option.note(f"`{key}` is left out")
            return index
        settings = (entry["config"].value or {}) | {key: e.value for key, e in options.items()}
        written = entry.value if isinstance(entry.value, dict) else {}
        changed = entry.holding(written | {"id": name, "config": settings})
        return self._added([index, settings], lambda: target_of(changed, self.config))

    def _added(self, key: Json, make: Callable[[], Provider]) -> int:
        if (written := to_json(key)) not in self._own:
            self.all.append(make())
            self._own[written] = len(self.all) - 1
        return self._own[written]


def _is_named(provider: Entry, references: list[Json]) -> bool:
    names = [str(provider["label"].value or ""), with_name(provider)[1]]
    patterns = [re.sub(r"\\\*$", ".*", re.escape(str(item))) for item in references]
    return any(re.fullmatch(f"{pattern}(:.*)?", name) for pattern in patterns for name in names)


def target_of(entry: Entry, config: Entry) -> Provider:
    entry, name = with_name(entry)
    vendor, _, rest = name.partition(":")
    program = entry.holding(FILE + rest if vendor == "python" else name)
    if vendor in ("http", "https"):
        return server_of(entry, name, config)
    if name == "echo":
        step = scripts.adapted("echo", {})
    elif vendor == "exec":
        step = scripts.command(entry, rest, {"options": _options(entry, name)})
    elif program.script:
        step = scripts.called(program, "provider", {"options": _options(entry, name)})
    elif entry["config"]["url"] and vendor not in PROVIDERS:
        return server_of(entry, name, config)
    else:
        return with_tools(provider_of(entry, config))
    if _ABOUT_TEST.search(scripts.source_of(entry, step)):
        step["with"]["test"] = "{{ trigger.test | default({}) }}"
    stem = posixpath.splitext(posixpath.basename(name))[0]
    return Provider(entry, slug(str(entry["label"].value or stem)) or "app", {}, step)


def is_program(entry: Entry) -> bool:
    name = with_name(entry)[1]
    return name.startswith("exec:") or bool(entry.holding(name).script and "://" not in name[5:])


def _options(entry: Entry, name: str) -> JsonObject:
    """The adapter fills in the variables whose values are not known here."""

    def kept(text: str) -> str:
        filled = environment.in_text(entry, text)
        for tag in environment.TAG.finditer(filled):
            entry.note(f"the program gets `env.{tag['name']}` from the step's `env`; set it there")
        return nunjucks.as_it_is(environment.TAG.sub(r"{{ env.\g<name> }}", filled))

    settings = {}
    for key, setting in entry["config"].items().items():
        if not (names_a_secret(key) and isinstance(setting.value, str)):
            settings[key] = in_texts(with_files(setting), kept)
        elif tag := environment.TAG.fullmatch(setting.value):
            # Neither its default nor its value is written: either may be the key.
            settings[key] = nunjucks.as_it_is(f"{{{{ env.{tag['name']} }}}}")
        else:
            setting.note(f"`{key}` is not copied; the step's `env` can give a dummy key")
    label = {"label": in_texts(entry["label"].value, kept)} if entry["label"] else {}
    return {"id": name, "config": {"basePath": "."} | settings} | label


def give(prompt: Prompt, target: Provider, tests: Sequence[Test]) -> None:
    """Makes the prompt's step the target's."""
    step, entry = target.request or {}, target.entry
    for test in tests:
        problem = test.entry.problem(_PICTURE)
        if test.images and target.model and problem not in test.unconverted:
            test.unconverted.append(problem)
    if step["kind"] == "http" or step.get("call", "").endswith(":post"):
        prompt.step = Request(prompt, target, tests).step()
        entry.note_copy(prompt.file)
    elif "code" in step:
        prompt.step = step
    else:
        prompt.step = step | {"with": step["with"] | {"prompt": handed(prompt, entry)}}


def handed(prompt: Prompt, entry: Entry) -> Json:
    """As the adapter is given it."""
    if prompt.file and not re.search(r"\{[{%#]", _NAME_ALONE.sub("", entry.text_in(prompt.file))):
        # As an input, the file stays where it is. The adapter fills it in.
        name = slug(prompt.file).replace("-", "_")
        prompt.inputs[name] = {FILE_KEY: prompt.file}
        return {"template_in": name}
    entry.note_copy(prompt.file)
    return prompt.value
