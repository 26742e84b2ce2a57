"""The assertions of one test that take steps of their own: programs, and retrieved context."""

import re
from contextlib import suppress

from evalbot.commands.init.promptfoo import code, modules, nunjucks, scripts
from evalbot.commands.init.promptfoo.cases import Test
from evalbot.commands.init.promptfoo.entry import Entry
from evalbot.commands.init.promptfoo.stages import ANSWER, Stages
from evalbot.commands.init.promptfoo.targets import target_of
from evalbot.spec.project import stem_of
from evalbot.values import JsonObject, to_json

# Marks a check that only reads a step's result, so that no transform applies to it.
IS_STAGED = "is_staged"
# Programs look for these tags.
_ASK_JUDGE = """\
Grade the output against the rubric. Answer with one JSON object: \
{"reason": "one sentence", "pass": true or false, "score": from 0 to 1}"""
_FOR_JUDGE = "<Output>\n{{{{ {} }}}}\n</Output>\n<Rubric>\n{{{{ trigger.{} }}}}\n</Rubric>"
_VERDICT = """let said = steps.%s.output;
if (typeof said == "string") said = JSON.parse(said.match(/{.*}/s)[0]);
const pass = /^(true|yes|pass|y)$/i.test(%s);
return {pass, score: isFinite(said.score) ? +said.score : %s, reason: said.reason};"""
_TRANSFORMED = """let output = %s;
output = await (async () => {
%s
})();
if (output == null) throw new Error("the transform gave nothing");
return output;"""
_CONTEXT = """const texts = [output].flat();
return texts.every((text) => typeof text == "string") && texts.join("\\n\\n") || null;"""
_WRITES = re.compile(
    r"\b(?:(?:writeFile|appendFile|copyFile)(?:Sync)?|cpSync|createWriteStream|write_text"
    r"""|write_bytes|copytree)\(|\bopen\((?:.*, *)?(?:mode=)?["'][wax][bt+]*["']"""
)
_READS = re.compile(r"""["'](?:node:)?fs\b|\b(?:open|read_text|read_bytes|exists|is_?file)\(""")
_READS_THE_PROVIDERS = (
    "may read files that the provider writes, which no other step sees; let the provider give "
    "their contents in `metadata`"
)


class Staged:
    def __init__(self, test: Test, stages: Stages, config: Entry) -> None:
        self.test, self.stages, self.config = test, stages, config
        self.provider = stages.provider
        is_told = "test" in (self.provider.request or {}).get("with", {})
        self.trigger: JsonObject = {"test": code.about(test)} if is_told else {}

    def written_transforms(self, own: list[Entry]) -> list[Entry]:
        return [e for e in (*self.provider.transforms, self.provider.entry["transform"], *own) if e]

    def transforms(self, entry: Entry, own: list[Entry], is_code: bool = False) -> list[Entry]:
        """The provider's, and then these."""
        steps = self.written_transforms(own)
        is_parsed = self.provider.gives_json and (steps or is_code)
        found = [entry.holding("JSON.parse(output)")] if is_parsed else []
        for transform in steps:
            found = self._after(found, transform)
        return found

    def _after(self, earlier: list[Entry], transform: Entry) -> list[Entry]:
        """One that no check can hold runs as a step, whose result then stands for all so far."""
        with suppress(modules.NoCheck):
            code.transforms([transform], self.test, self.stages)
            return [*earlier, transform]
        if script := transform.names_a_file and transform.script:
            source, step = transform.text_in(script[0]), scripts.called(transform, "transform", {})
        else:
            source = modules.body_of(str(transform.value).strip())
            given = {"code": nunjucks.as_it_is(source)}
            step = scripts.inline(transform, "javascript", "transform", given, source)
        code.require_of_transform(transform, f"{source}\nf(output, context)")
        if self._may_read_the_providers(transform, source):
            raise transform.refusal(f"this {_READS_THE_PROVIDERS}")
        step["with"]["context"] = code.context_in_step(transform, source, self.stages)
        step["with"]["output"] = f"{{{{ {self._output('output', earlier)} }}}}"
        key = self.stages.add("transform", lambda _: step, self.trigger)
        return [transform.holding(f'steps["{key}"]["output"]')]

    def _may_read_the_providers(self, entry: Entry, source: str) -> bool:
        program = scripts.source_of(entry, self.provider.request or {})
        return bool(_READS.search(source) and _WRITES.search(program))

    def own_transforms(self, entry: Entry) -> list[Entry]:
        return [
            self.test.option("transform") or self.test.option("postprocess"),
            entry["transform"],
        ]

    def _output(self, name: str, transforms: list[Entry]) -> str:
        """An expression for the answer, once it is transformed."""
        if not transforms:
            return self.stages.output
        body = code.transforms(transforms, self.test, self.stages)
        step = {"kind": "javascript", "code": _TRANSFORMED % (self.stages.output, body)}
        return f"steps.{self.stages.add(name, lambda _: step, self.trigger)}.output"

    def run_as_step(self, entry: Entry, language: str) -> tuple[str, JsonObject]:
        """The assertion's source, and the check that reads its result."""
        value = entry["value"]
        about = {"config": entry["config"].value or {}, "test": code.about(self.test)}
        if script := value.names_a_file and value.script:
            source, step = value.text_in(script[0]), scripts.called(value, "assertion", {})
            name, what = script[1] or stem_of(script[0]), f"`{script[0]}`"
        else:
            is_python = language == "python"
            source = about["code"] = (
                code.python_body(value, self.test)
                if is_python
                else modules.body_of(code.inline(value, self.test))
            )
            # It may read the files that the variables name.
            reach = f"{source}\n{to_json(self.test.variables)}" if "vars" in source else source
            scripts.require_outside_evals(value, reach)
            step = scripts.inline(value, language, "assertion", {}, source)
            name, what = language, "this code"
        context = code.context_in_step(value, source, self.stages)
        transforms = self.transforms(entry, self.own_transforms(entry), True)
        if not self._may_read_the_providers(value, source):
            given = {
                "output": f"{{{{ {self._output('output', transforms)} }}}}",
                "context": context,
            }
            result = self._in_its_own_step(name, step | {"with": step["with"] | given}, about)
            value.note(f"{what} needs the repository, so it runs as a step after the answer")
        elif not transforms and (result := self._in_the_providers_step(step, about)):
            value.note(f"{what} may read what the provider writes, so it runs in the same step")
        else:
            raise value.refusal(f"{what} {_READS_THE_PROVIDERS}")
        return source, {language: f"return {result}", IS_STAGED: True}

    def _in_its_own_step(self, name: str, step: JsonObject, about: JsonObject) -> str:
        def told(key: str) -> JsonObject:
            return step | {"with": step["with"] | {"about": f"{{{{ trigger.{key} }}}}"}}

        return f'steps["{self.stages.add(name, told, self.trigger, about)}"]["output"]'

    def _in_the_providers_step(self, step: JsonObject, about: JsonObject) -> str:
        """Nothing, unless the same process can run both."""
        stages, own = self.stages, self.provider.request or {}
        is_inline = "code" in about
        is_alike = step["call"].replace("assertion", "provider") == own.get("call")
        is_near = step.get("cwd") == own.get("cwd") or (is_inline and "cwd" not in step)
        if not (stages.is_program and is_near):
            return ""
        if not (is_alike or (is_inline and step["kind"] == own["kind"])):
            return ""
        stages.fields.add("providerResponse")
        stages.beside = {*(stages.beside or ()), *step.get("watch", ())}
        named = {key: value for key, value in step["with"].items() if key != "vars"}
        then = self.trigger.setdefault("then", [])
        then.append(named | {"about": about})
        return f'steps["{ANSWER}"]["output"]["verdicts"][{len(then) - 1}]'

    def judged_by(self, program: Entry, entry: Entry, check: JsonObject) -> JsonObject:
        """With a program in the place of the judge's model."""
        if parts := check.get("weighted"):
            return check | {"weighted": [self.judged_by(program, entry, part) for part in parts]}
        own = entry["rubricPrompt"] or self.test.option("rubricPrompt") or entry["contextTransform"]
        if own or "judge" not in check:
            raise entry.refusal("a program as the judge is converted only for a plain rubric")
        step = target_of(program, self.config).request or {}
        output = self._output("output", self.transforms(entry, self.own_transforms(entry)))

        def asking(key: str) -> JsonObject:
            texts = {"system": _ASK_JUDGE, "user": _FOR_JUDGE.format(output, key)}
            prompt = [{"role": role, "content": text} for role, text in texts.items()]
            variables = f"{{{{ dict(inputs, output={output}, rubric=trigger.{key}) }}}}"
            return step | {"with": step["with"] | {"prompt": prompt, "vars": variables}}

        self.test.fix(entry, check["judge"])
        rubric = nunjucks.render(check["judge"], self.test.variables)
        key = self.stages.add("judge", asking, self.trigger, rubric)
        least = {"threshold": check["threshold"]} if "threshold" in check else {}
        is_by_score = least and "needs_pass" not in check
        body = _VERDICT % (
            (key, "true", "0") if is_by_score else (key, "said.pass ?? true", "+pass")
        )
        return {"javascript": body, "lenient": True, IS_STAGED: True} | least

    def context(self, entry: Entry) -> str | None:
        """A template of what was retrieved."""
        if not (own := entry["contextTransform"]):
            return "{{ inputs.context }}" if self.test.has("context") else None
        transforms = self.transforms(entry, [own, entry.holding(_CONTEXT)])
        return f"{{{{ {self._output('context', transforms)} }}}}"
