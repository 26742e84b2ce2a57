"""promptfoo's assertions as checks that give the same verdicts."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from pydantic import ValidationError

from evalbot.commands.init.promptfoo import code, modules, nunjucks, patterns, scores, tools
from evalbot.commands.init.promptfoo.cases import Test, as_text
from evalbot.commands.init.promptfoo.entry import DATA_FILES, Entry, Unconvertible
from evalbot.commands.init.promptfoo.staged import IS_STAGED, Staged
from evalbot.commands.init.promptfoo.stages import Stages
from evalbot.commands.init.promptfoo.targets import is_program
from evalbot.documents.document import Document
from evalbot.errors import InvalidFiles, Problem
from evalbot.spec import check_slips
from evalbot.spec.base import first_cause
from evalbot.spec.checks import Check
from evalbot.values import Json, JsonObject, dig, to_json, walk

_KEYS = (
    *("type", "value", "threshold", "weight", "metric", "transform", "provider", "rubricPrompt"),
    *("config", "assert", "description", "contextTransform"),
)
_BESIDE_THE_OUTPUT = ("assert-set", "cost", "latency", "finish-reason")
# Without these, `contains` ignores nothing but case.
_TYPOGRAPHY = re.compile(r"""[\s'"-]|[^\0-~]""")
_LISTED = re.compile(r'\s*(?:"(.*?)"\s*(?=,|$)|([^,]+))')
_FLAGS = re.compile(r"\(\?[ims]+\)")
_GIVEN = "\n\nThe output is the answer to a prompt with these variables: {{ inputs }}"
_RECALL = "Ignore the output. Score the share of this answer that the context supports: "
_RELEVANCE = (
    "Ignore the output. Score the share of the context's sentences that are needed to answer "
    "this: {{ inputs.query }}"
)


def todo(problem: Problem) -> JsonObject:
    return {"todo": str(problem)}


@dataclass
class Graders:
    """What the assertions of one provider's tests need."""

    config: Entry
    stages: Stages
    # The providers that they name, or None for each that names none.
    judges: list[Entry | None] = field(default_factory=list)
    embedders: list[Entry | None] = field(default_factory=list)
    rubrics: list[str] = field(default_factory=list)


class Assertions:
    """Those of one test."""

    def __init__(self, test: Test, graders: Graders) -> None:
        self.test, self.graders, self.stages = test, graders, graders.stages
        self.provider = self.stages.provider
        self.staged = Staged(test, self.stages, graders.config)

    def checks(self) -> tuple[list[JsonObject], list[JsonObject]]:
        """Those from `defaultTest`, and the test's own."""
        test = self.test
        entries = test.default_assertions + test.own_assertions
        threshold = test.keys.get("threshold")
        test.entry.source.unconverted += test.unconverted
        last = [*self._of_transforms(entries), *map(todo, test.unconverted)]
        if entries and (threshold or any(entry["weight"].value == 0 for entry in entries)):
            whole = test.entry.holding({"type": "assert-set"})
            return [], [self._safely(whole, lambda: self._weighted(entries, threshold)), *last]
        shared, own = (
            [self._check(entry) for entry in part]
            for part in (test.default_assertions, test.own_assertions)
        )
        return shared, own + last

    def _of_transforms(self, entries: list[Entry]) -> list[JsonObject]:
        """One that throws, or gives nothing, keeps a test from passing even if nothing reads it."""
        always = self.test.entry.holding({"type": "javascript", "value": "true"})
        if not self.staged.written_transforms(self.staged.own_transforms(always)):
            return []
        kinds = {str(entry["type"].value).removeprefix("not-") for entry in entries}
        return [self._check(always)] if kinds.issubset(_BESIDE_THE_OUTPUT) else []

    def _check(self, entry: Entry, is_weighed: bool = False) -> JsonObject:
        return self._safely(entry, lambda: self._converted(entry, is_weighed))

    def _safely(self, entry: Entry, convert: Callable[[], JsonObject]) -> JsonObject:
        try:
            check = convert()
            Check.of(check)
        except Unconvertible as error:
            problem = error.problem
        except ValidationError as error:
            problem = entry.problem(first_cause(error))
        else:
            return check
        entry.source.unconverted.append(problem)
        return todo(problem)

    def _weighted(self, entries: list[Entry], threshold: Entry | None) -> JsonObject:
        least = threshold.number() if threshold else None
        parts = []
        for entry in entries:
            weight = entry["weight"].number()
            is_given = weight == 0 or (least and weight not in (None, 1))
            parts.append(self._check(entry, bool(least)) | ({"weight": weight} if is_given else {}))
        if not least and all(part.get("weight") == 0 for part in parts):
            parts.append({"status": "succeeded"})
        return {"weighted": parts} | ({"threshold": least} if least else {})

    def _converted(self, entry: Entry, is_weighed: bool) -> JsonObject:
        if not isinstance(written := entry["type"].value, str):
            raise entry.refusal("an assertion needs a `type`")
        entry.note_unknown_keys(_KEYS)
        kind = written.removeprefix("not-")
        check = self._of_kind(kind, entry, is_weighed)
        if kind not in _BESIDE_THE_OUTPUT:
            for part in check.get("weighted", [check]):
                part |= {} if part.pop(IS_STAGED, False) else self._transform(entry, part)
                if self.provider.request:
                    part.pop("path", None)
        self._require_same_meaning(entry, check)
        if kind != written:
            check["not"] = True
        if metric := entry["metric"]:
            check = {"name": self._rendered(metric)} | check
        return check

    def _require_same_meaning(self, entry: Entry, check: JsonObject) -> None:
        if any(path[-1:] == ("$from",) for path, _ in walk(check)):
            raise entry.refusal("`$from` has a meaning of its own in a check")
        sought = [check[key] for key in check if key.startswith(("contains", "equals", "matches"))]
        if "think>" in to_json(sought) and not self.provider.request:
            raise entry.refusal("a check sees a model's reply without its `<think>` part")

    def _of_kind(self, kind: str, entry: Entry, is_weighed: bool) -> JsonObject:
        value, threshold = entry["value"], entry["threshold"].number()
        match kind:
            case "assert-set":
                return self._weighted(entry["assert"].loaded(), entry["threshold"])
            case "contains" | "icontains":
                return _sought("contains", self._text(value), kind)
            case "contains-any" | "contains-all" | "icontains-any" | "icontains-all":
                return _sought(f"contains_{kind[-3:]}", self._texts(value, split=True), kind)
            case "equals":
                wanted = self._value(value)
                is_data = isinstance(wanted, dict | list)
                return {"equals": wanted if is_data else as_text(wanted), "exact": True}
            case "starts-with":
                return {"matches": "^" + patterns.literal(self._text(value)), "exact": True}
            case "regex":
                return self._regex(value)
            case "word-count":
                return _word_count(value)
            case "is-json":
                return {"is_json": True} | self._schema(value)
            case "contains-json":
                return {"contains_json": True, "lenient": True} | self._schema(value)
            case "levenshtein":
                most = 5 if threshold is None else int(threshold)
                return {"edit_distance": self._text(value), "max_edits": most}
            case "bleu" | "gleu" | "tool-call-f1":
                wanted = self._texts(value, split=kind == "tool-call-f1")
                return {"path": "text", "python": scores.code_for(kind, wanted, threshold)}
            case "contains-html":
                return {"path": "text", "python": scores.code_for(kind, [], None)}
            case "similar" | "similar:cosine":
                return self._similar(entry, threshold)
            case "javascript" | "python":
                return self._code(kind, entry, threshold)
            case "cost" if self.stages.is_program and threshold is not None:
                self.stages.fields.add("providerResponse")
                return {"path": "cost", "max": threshold}
            case "cost" if self.provider.request and not self.provider.model:
                raise entry.refusal(
                    "this provider reports no `cost`; `max_cost_usd` counts its calls to models"
                )
            case "cost" | "latency" if threshold is not None:
                return (
                    {"max_cost_usd": threshold}
                    if kind == "cost"
                    else {"max_seconds": threshold / 1000}
                )
            case "cost" | "latency":
                raise entry.refusal(f"`{kind}` needs a `threshold`")
            case "finish-reason" if value.value == "stop" and not self.provider.request:
                return {"exit_ok": True}
            case "finish-reason" if self.stages.has_response:
                self.stages.fields.add("providerResponse")
                return {"path": "finishReason", "equals": self._text(value)}
            case "is-refusal":
                return {"matches": patterns.REFUSAL, "exact": True}
            case "is-valid-openai-tools-call" if valid := tools.valid_calls(self.provider, "tools"):
                return valid
            case "is-valid-openai-function-call" | "is-valid-function-call" if valid := (
                tools.valid_calls(self.provider, "functions")
            ):
                return valid
        named = self._grader(entry)
        judge = named["text"] or (None if named["embedding"] else named) or None
        if judge and is_program(judge):
            check = self._judged(kind, entry, threshold, is_weighed=True)
            return self.staged.judged_by(judge, entry, check)
        check = self._judged(kind, entry, threshold, is_weighed)
        self.graders.judges.append(judge)
        return check

    def _grader(self, entry: Entry) -> Entry:
        """It may be the label of one of the config's providers."""
        named = entry["provider"] or self.test.option("provider")
        listed = self.graders.config["providers"].each()
        return next((p for p in listed if named and p["label"].value == named.value), named)

    # Values.

    def _rendered(self, entry: Entry) -> str:
        return self.test.rendered(entry, as_text(entry.value))

    def _value(self, entry: Entry) -> Json:
        if entry.names_a_file:
            if entry.script:
                raise entry.refusal("a value that a program gives is not converted")
            path = entry.path_of(entry.value)
            entry.note_copy(path, "its checks")
            is_data = path.endswith(DATA_FILES)
            return entry.data_in(path).value if is_data else entry.text_in(path).strip()
        if isinstance(entry.value, list):
            return [self._value(e) if isinstance(e.value, str) else e.value for e in entry.each()]
        if entry.value is None:
            raise entry.refusal("the assertion needs a `value`")
        return self._rendered(entry) if isinstance(entry.value, str) else entry.value

    def _text(self, entry: Entry) -> str:
        if isinstance(value := self._value(entry), dict | list):
            raise entry.refusal("must be a text, in promptfoo too; `contains-any` takes a list")
        return as_text(value)

    def _texts(self, entry: Entry, *, split: bool = False) -> list[str]:
        value = self._value(entry)
        if split and isinstance(value, str):
            return [quoted or plain.strip() for quoted, plain in _LISTED.findall(value)]
        return [as_text(item) for item in (value if isinstance(value, list) else [value])]

    def _schema(self, entry: Entry) -> JsonObject:
        if not entry:
            return {}
        if isinstance(schema := self._value(entry), str):
            try:
                schema = Document("schema.yaml", schema).read().content
            except InvalidFiles:
                raise entry.refusal("must be a JSON Schema") from None
        return {"schema": schema}

    def _transform(self, entry: Entry, check: JsonObject) -> JsonObject:
        """The provider's, the test's and the assertion's own, as one."""
        own = [*self.staged.own_transforms(entry), entry.holding(check.get("transform"))]
        steps = self.staged.transforms(entry, own, bool(check.keys() & {"javascript", "python"}))
        # Only a model is sure to give a text.
        if not (steps or self.provider.request):
            return {}
        if check.keys() & {"similar", "edit_distance"}:
            steps.append(
                entry.holding('typeof output == "string" ? output : JSON.stringify(output)')
            )
        is_sought = any(key.startswith("contains") and key != "contains_json" for key in check)
        exact = {"exact": True, "ignore_case": True} if is_sought and "exact" not in check else {}
        return exact | (
            {"transform": code.transforms(steps, self.test, self.stages)} if steps else {}
        )

    # The kinds that take more than a line.

    def _regex(self, entry: Entry) -> JsonObject:
        pattern, flags = self._text(entry), ""
        if found := _FLAGS.match(pattern):
            entry.note(
                f"JavaScript has no `{found[0]}`, so promptfoo always failed this; it now works"
            )
            flags, pattern = found[0], pattern[found.end() :]
        if (ours := patterns.translated(pattern)) is not None and "m" not in flags:
            check = {"matches": flags + ours, "exact": True}
            try:
                Check.of(check)
                if not check_slips.in_check(check | {"not": True}):
                    return check
            except ValidationError:
                pass
        made = f"new RegExp({', '.join(map(to_json, filter(None, [pattern, flags[2:-1]])))})"
        text = 'typeof output == "string" ? output : JSON.stringify(output)'
        return {"path": "text", "javascript": f"return {made}.test({text})", "lenient": True}

    def _similar(self, entry: Entry, threshold: float | None) -> JsonObject:
        named = self._grader(entry)
        is_embedder = "embedding" in str(named["id"].value or named.value) and not named["text"]
        self.graders.embedders.append(named["embedding"] or (named if is_embedder else None))
        least = {"threshold": 0.75 if threshold is None else threshold}
        parts = [{"similar": text} | least for text in self._texts(entry["value"])]
        if len(parts) == 1:
            return parts[0]
        if entry["type"].value.startswith("not-"):
            raise entry.refusal("`not-similar` with a list is not converted")
        # One is like it, unless each is unlike it.
        return {"weighted": [part | {"not": True} for part in parts], "not": True}

    def _code(self, language: str, entry: Entry, threshold: float | None) -> JsonObject:
        convert = code.javascript if language == "javascript" else code.python
        value = entry["value"]
        try:
            source = convert(value, self.test, entry["config"].value or {}, self.stages)
            check: JsonObject = {"path": "text", language: source}
        except modules.NoCheck:
            source, check = self.staged.run_as_step(entry, language)
        # promptfoo holds JavaScript's `{pass, score}` to no threshold.
        if language == "javascript" and re.search(r"""[{,]\s*["']?pass["']?\s*[:,]""", source):
            threshold = None
        least = {"threshold": threshold} if threshold else {}
        return check | {"lenient": True} | least

    def _judged(
        self, kind: str, entry: Entry, threshold: float | None, is_weighed: bool
    ) -> JsonObject:
        value, least = entry["value"], {"threshold": threshold} if threshold else {}
        own = entry["rubricPrompt"] or self.test.option("rubricPrompt")
        if own and kind in ("factuality", "model-graded-factuality", "model-graded-closedqa"):
            own.note(f"`{kind}` is graded with evalbot's prompt, not with this one")
        match kind:
            case "llm-rubric":
                rubric = self._within(own, value) if own else self._rubric(value)
                return {"judge": rubric} | least | ({"needs_pass": True} if least else {})
            case "factuality" | "model-graded-factuality" if not is_weighed:
                return {"agrees_with": self._rubric(value)}
            case "factuality" | "model-graded-factuality":
                rubric = "Score 0 if it contradicts this answer on the facts, else 1: "
                return {"judge": rubric + self._rubric(value)}
            case "model-graded-closedqa":
                return {"judge": self._rubric(value) + _GIVEN}
            case "g-eval":
                parts = [{"judge": self._rubric(item) + _GIVEN} for item in value.each()]
                whole: JsonObject = parts[0] if len(parts) == 1 else {"weighted": parts}
                return whole | {"threshold": threshold or 0.7}
            case "conversation-relevance" if not self.test.has("_conversation"):
                # It is one turn, which the judge finds relevant or not.
                return self._ready_rubric(kind, entry)
            case "answer-relevance" | "context-faithfulness":
                return self._ready_rubric(kind, entry) | least
            case "context-recall" | "context-relevance" if context := self.staged.context(entry):
                if "recall" not in kind and not self.test.has("query"):
                    raise entry.refusal(f"`{kind}` needs a variable `query`")
                entry.note(f"the judge is asked once, so its scores differ from those of `{kind}`")
                asked = _RECALL + self._rubric(value) if "recall" in kind else _RELEVANCE
                return {"judge": f"{asked}\n\nContext: {context}"} | least
        raise entry.refusal(f"evalbot has no check like `{kind}`")

    def _ready_rubric(self, kind: str, entry: Entry) -> JsonObject:
        query = "{{ inputs.query }}" if self.test.has("query") else None
        key, text = (
            ("relevant_to", query)
            if "relevance" in kind
            else ("faithful_to", self.staged.context(entry))
        )
        entry.note(f"`{key}` asks the judge once, so its scores differ from those of `{kind}`")
        return {key: text or "{{ inputs }}"}

    def _rubric(self, entry: Entry) -> str:
        if isinstance(entry.value, str) and not entry.names_a_file:
            return self._template(entry, entry.value)
        text = as_text(self._value(entry))
        return "{% raw %}" + text + "{% endraw %}" if "{" in text else text

    def _template(self, entry: Entry, text: str) -> str:
        rubric = nunjucks.translated(entry, text, [self.test.variables], bare=False)
        self.graders.rubrics.append(rubric)
        return rubric

    def _within(self, prompt: Entry, value: Entry) -> str:
        """A `rubricPrompt` becomes the rubric. The judge is shown the output above it."""
        written = self._value(prompt) if prompt.names_a_file else prompt.value
        if isinstance(written, list):
            written = "\n\n".join(as_text(dig(item, "content") or item) for item in written)
        prompt.note("`rubricPrompt` becomes the rubric, inside the judge's own instructions")
        text = re.sub(r"\{\{\s*output\b.*?\}\}", "(the output above)", as_text(written))
        pieces = re.split(r"\{\{\s*rubric\b.*?\}\}", text)
        rubric = self._rubric(value) if value else ""
        return rubric.join(self._template(prompt, piece) for piece in pieces)


def _sought(key: str, parts: str | list[str], kind: str) -> JsonObject:
    if not kind.startswith("i"):
        return {key: parts, "exact": True}
    if _TYPOGRAPHY.search("".join(parts)):
        return {key: parts, "exact": True, "ignore_case": True}
    return {key: parts}


def _word_count(entry: Entry) -> JsonObject:
    bounds = [entry["min"], entry["max"]] if isinstance(entry.value, dict) else [entry, entry]
    least, most = (bound.number() for bound in bounds)
    if least is None and most is None:
        raise entry.refusal("must be a number, or have `min` or `max`")
    count = f"{int(least or 0)},{'' if most is None else int(most)}"
    return {"matches": rf"^\s*+(?:\S++\s*+){{{count}}}\Z"}
