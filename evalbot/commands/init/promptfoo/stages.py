"""The steps that do for an assertion what no check can, such as running the repository's code."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, field

from evalbot.checks import kind_of
from evalbot.checks.kind import OnOutput
from evalbot.commands.init.promptfoo import scripts
from evalbot.commands.init.promptfoo.entry import slug
from evalbot.commands.init.promptfoo.prompts import Prompt
from evalbot.commands.init.promptfoo.providers import Provider
from evalbot.commands.init.promptfoo.targets import handed
from evalbot.values import Json, JsonObject

# Alike for all prompts, so that their evals can share the cases.
ANSWER, PROMPT = "answer", "prompt_text"


@dataclass
class Stages:
    """Those of one provider's tests. A case's `trigger` names the ones that it needs."""

    provider: Provider
    # An expression for the test's variables, alike in JavaScript, Python and a template.
    variables: str = "inputs"
    steps: JsonObject = field(default_factory=dict)
    # The fields of promptfoo's context that code reads from steps.
    fields: set[str] = field(default_factory=set)

    # The files of the assertions that run in the provider's own step.
    beside: set[str] | None = None

    def __bool__(self) -> bool:
        return bool(self.steps or self.fields) or self.variables != "inputs"

    @property
    def has_response(self) -> bool:
        """Whether the answer is all that the provider gave, and not only its `output`."""
        return str((self.provider.request or {}).get("call")).endswith(("provider", "tools"))

    @property
    def is_program(self) -> bool:
        """Then that answer is the very one that promptfoo would get."""
        return self.has_response and not self.provider.model

    @property
    def output(self) -> str:
        """An expression, alike in JavaScript, Python and a template."""
        inner = '["output"]' if self.has_response else "" if self.provider.request else '["text"]'
        return f'steps["{ANSWER}"]["output"]{inner}'

    def add(
        self, name: str, step: Callable[[str], JsonObject], trigger: JsonObject, given: Json = True
    ) -> str:
        """The key of a step that finds `given` under that key of the trigger."""
        stem = "assert_" + slug(name).replace("-", "_")
        for count in itertools.count(1):
            key = f"{stem}_{count}".removesuffix("_1")
            wanted = {"if": f"trigger.{key} is defined"} | step(key)
            if self.steps.setdefault(key, wanted) == wanted and trigger.get(key, given) == given:
                break
        trigger[key] = given
        return key

    def around(self, prompt: Prompt) -> JsonObject:
        step = prompt.step
        if self.has_response:
            step = step | {"with": step["with"] | {"whole": True}}
        if self.beside is not None:
            step["with"]["then"] = "{{ trigger.then | default([]) }}"
            step["watch"] = sorted({*step["watch"], *self.beside})
        steps = {ANSWER: step} | self.steps
        if self.steps or self.has_response:
            # Reports show the last step's output.
            language = [*steps.values()][-1]["kind"]
            steps["output"] = {"kind": language, "code": f"return {self.output}"}
        if "prompt" not in self.fields:
            return steps
        given = {"prompt": handed(prompt, self.provider.entry)}
        return {PROMPT: scripts.adapted("echo", given)} | steps

    def aimed(self, check: JsonObject) -> JsonObject:
        """At the answer, so that the other steps' time, cost and calls do not count."""
        return {"step": ANSWER} | self._inside(check) if self and "todo" not in check else check

    def _inside(self, check: JsonObject) -> JsonObject:
        if "weighted" in check:
            return check | {"weighted": [self._inside(part) for part in check["weighted"]]}
        is_inside = self.has_response and issubclass(kind_of(check), OnOutput)
        return {"path": "output"} | check if is_inside else check
