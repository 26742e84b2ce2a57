"""The assertions of one test that take steps of their own: programs, and retrieved context."""

import re

from evalbot.commands.init.promptfoo import code, nunjucks, scripts
from evalbot.commands.init.promptfoo.cases import Test
from evalbot.commands.init.promptfoo.entry import Entry
from evalbot.commands.init.promptfoo.stages import Stages
from evalbot.commands.init.promptfoo.targets import target_of
from evalbot.spec.project import stem_of
from evalbot.values import JsonObject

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


class Staged:
    def __init__(self, test: Test, stages: Stages, config: Entry) -> None:
        self.test, self.stages, self.config = test, stages, config
        self.provider = stages.provider
        is_told = "test" in (self.provider.request or {}).get("with", {})
        self.trigger: JsonObject = {"test": code.about(test)} if is_told else {}

    def transforms(self, entry: Entry, own: list[Entry], is_code: bool = False) -> list[Entry]:
        """The provider's, and then these."""
        steps = [
            e for e in (*self.provider.transforms, self.provider.entry["transform"], *own) if e
        ]
        is_parsed = self.provider.gives_json and (steps or is_code)
        return [entry.holding("JSON.parse(output)"), *steps] if is_parsed else steps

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

    def run_as_step(
        self, entry: Entry, language: str, path: str, function: str | None
    ) -> JsonObject:
        value = entry["value"]
        source = value.text_in(path)
        program = scripts.source_of(value, self.provider.request or {})
        if _READS.search(source) and _WRITES.search(program):
            raise value.refusal(
                f"`{path}` may read files that the provider writes, which no other step sees; "
                "let the provider give their contents in `metadata`"
            )
        context = code.context_in_step(value, source, self.stages)
        output = self._output("output", self.transforms(entry, self.own_transforms(entry), True))
        given = {"output": f"{{{{ {output} }}}}", "context": context}
        step = scripts.called(value, "assertion", given)
        key = self.stages.add(
            function or stem_of(path),
            lambda key: step | {"with": step["with"] | {"about": f"{{{{ trigger.{key} }}}}"}},
            self.trigger,
            {"config": entry["config"].value or {}, "test": code.about(self.test)},
        )
        value.note(f"`{path}` needs the repository, so it runs as a step after the answer")
        return {language: f'return steps["{key}"]["output"]', IS_STAGED: True}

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
            return "{{ inputs.context }}" if "context" in self.test.variables else None
        transforms = self.transforms(entry, [own, entry.holding(_CONTEXT)])
        return f"{{{{ {self._output('context', transforms)} }}}}"
