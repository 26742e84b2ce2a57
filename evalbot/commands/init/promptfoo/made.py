"""The steps that make variables before the prompt, and the templates that then read them."""

from collections.abc import Sequence

from evalbot import templates
from evalbot.checks import TEMPLATE_KEYS
from evalbot.commands.init.promptfoo import modules, nunjucks, scripts
from evalbot.commands.init.promptfoo.cases import Test
from evalbot.commands.init.promptfoo.entry import Entry, Unconvertible
from evalbot.commands.init.promptfoo.prompts import Prompt
from evalbot.commands.init.promptfoo.providers import Provider
from evalbot.values import Json, JsonObject, in_texts

_LAST = "variables"
# Alike in JavaScript, Python and a template.
MADE = f'steps["{_LAST}"]["output"]'
_TEMPLATES = ("prompt", "system", "messages", "with", "path", "headers", "body", *TEMPLATE_KEYS)


class Made:
    """For one provider's tests. Each step hands on the variables, and a `trigger` gives it work."""

    def __init__(self, provider: Provider, tests: Sequence[Test]) -> None:
        self._provider = provider
        self._steps: list[JsonObject] = []
        # By the test's identity, and then by the step's number.
        self._work: dict[int, dict[int, JsonObject]] = {id(test): {} for test in tests}
        self._pictures: set[str] = set()
        for add in (self._add_transform, self._add_programs, self._add_pictures):
            for test in tests:
                try:
                    add(test)
                except Unconvertible as error:
                    test.unconverted.append(error.problem)

    def __bool__(self) -> bool:
        return bool(self._steps)

    def _add_transform(self, test: Test) -> None:
        if not (code := test.makers.transform):
            return
        if code.names_a_file:
            step = scripts.called(code, "transform_vars", {})
        else:
            body = modules.body_of(code.value.strip())
            given = {"code": nunjucks.as_it_is(body)}
            step = scripts.inline(code, "javascript", "transform_vars", given, body)
        files = {
            name: scripts.in_sandbox(entry, entry.path_of(entry.value), step)
            for name, entry in test.makers.files.items()
        }
        expands = not test.option("disableVarExpansion")
        work = {"own": list(test.variables), "lists": test.makers.lists, "files": files}
        self._give(test, step, work | {"expands": expands})

    def _add_programs(self, test: Test) -> None:
        for name, entry in test.makers.programs.items():
            work = self._give(test, scripts.called(entry, "make_vars", {}), {"names": []})
            work["names"].append(name)

    def _add_pictures(self, test: Test) -> None:
        step = scripts.adapted("pictures", {})
        for name in sorted(test.images) if not self._provider.model else ():
            path = scripts.in_sandbox(test.entry, test.variables[name], step)
            self._pictures.add(path)
            self._give(test, step, {})[name] = path

    def _give(self, test: Test, step: JsonObject, work: JsonObject) -> JsonObject:
        if step not in self._steps:
            self._steps.append(step)
        return self._work[id(test)].setdefault(self._steps.index(step), work)

    def _key(self, index: int) -> str:
        return _LAST if index == len(self._steps) - 1 else f"{_LAST}_{index + 1}"

    def trigger(self, test: Test) -> JsonObject:
        """Only once the assertions are converted is it known which variables they fix."""
        fixed = {"fixed": sorted(test.makers.fixed)}
        return {
            self._key(index): work | (fixed if self._is(index, "transform_vars") else {})
            for index, work in self._work[id(test)].items()
        }

    def _is(self, index: int, function: str) -> bool:
        return bool(self._steps[index]["call"].endswith(function))

    def before(self, steps: JsonObject, prompt: Prompt, config: Entry) -> JsonObject:
        if not self:
            return steps
        own, earlier = {}, "inputs"
        for index, step in enumerate(self._steps):
            key = self._key(index)
            given = {"work": f"{{{{ trigger.{key} | default(none) }}}}"}
            given |= {"vars": f"{{{{ {earlier} }}}}"}
            if self._is(index, "make_vars"):
                given["prompt"] = nunjucks.as_it_is(prompt.raw)
            watched = {"watch": sorted(self._pictures)} if self._is(index, "pictures") else {}
            own[key] = step | watched | {"with": step["with"] | given}
            earlier = f"steps.{key}.output"
        return own | {key: self.read_by(_inlined(step, config)) for key, step in steps.items()}

    def read_by(self, written: JsonObject) -> JsonObject:
        """A step or a check, with the made variables in place of the inputs."""
        if not self:
            return written
        changed = {key: in_texts(written[key], _reading) for key in _TEMPLATES if key in written}
        if parts := written.get("weighted"):
            changed["weighted"] = [self.read_by(part) for part in parts]
        return written | changed


def _inlined(step: JsonObject, config: Entry) -> JsonObject:
    """A prompt's file can read only inputs by their bare names."""
    inlined = {}
    for key, value in step.items():
        if key in ("prompt_file", "system_file") and "{" in (text := config.text_in(value)):
            config["prompts"].note_copy(value)
            inlined[key.removesuffix("_file")] = text
        else:
            inlined[key] = value
    return inlined


def _reading(template: str) -> Json:
    made = f"steps.{_LAST}.output"
    names = {name: f"{made}.{name}" for name in templates.bare_inputs(template)}
    return nunjucks.renamed(template, names | {"inputs": made})
