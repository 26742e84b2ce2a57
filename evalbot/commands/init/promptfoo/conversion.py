"""Makes the workflows, their evals and the datasets of one config."""

from dataclasses import dataclass, field

from evalbot.commands.init.promptfoo import nunjucks
from evalbot.commands.init.promptfoo.assertions import Assertions, Graders, todo
from evalbot.commands.init.promptfoo.cases import Test, tests_of
from evalbot.commands.init.promptfoo.entry import Entry, slug
from evalbot.commands.init.promptfoo.made import MADE, Made
from evalbot.commands.init.promptfoo.prompts import MAKER, Prompt, prompts_of
from evalbot.commands.init.promptfoo.providers import Provider
from evalbot.commands.init.promptfoo.settings import USUAL_EMBEDDER, USUAL_JUDGE, Models, most_used
from evalbot.commands.init.promptfoo.stages import Stages
from evalbot.commands.init.promptfoo.targets import Targets, give
from evalbot.commands.init.promptfoo.writing import keys_among, masked
from evalbot.errors import InvalidFiles
from evalbot.spec.project import stem_of
from evalbot.values import Json, JsonObject, leaves

_CONVERTED = ("description", "prompts", "providers", "targets", "tests", "defaultTest", "scenarios")
# These decide no verdict, or are read where they are used.
_UNNEEDED = (
    *("$schema", "env", "evaluateOptions", "commandLineOptions", "outputPath", "sharing", "tags"),
    *("metadata", "writeLatestResults", "assertionTemplates", "redteam", "extensions"),
)
_SUCCEEDS = {"status": "succeeded"}
_KEY_LEFT_OUT = "this holds what looks like a key, which is not copied"


@dataclass
class Conversion:
    """Raises InvalidFiles for a config of which nothing could run."""

    config: Entry
    name: str
    models: Models
    files: dict[str, Json] = field(default_factory=dict)
    model_names: list[str] = field(default_factory=list)
    workflows: list[str] = field(default_factory=list)
    tests: int = 0
    prompts: int = 0
    cases: int = 0
    # The tests without assertions, by their identity: several providers may share one.
    unchecked: set[int] = field(default_factory=set)

    def convert(self) -> None:
        config, source = self.config, self.config.source
        config.note_unknown_keys({*_CONVERTED, *_UNNEEDED})
        if hooks := config["extensions"]:
            source.unconverted.append(hooks.problem("evalbot runs no `extensions`"))
        source.env = {name: entry.value for name, entry in config["env"].items().items()}
        targets, tests = Targets(config), tests_of(config)
        if attacks := config["redteam"]:
            attacks.note("`redteam` is left out, as in `promptfoo eval`: evalbot makes no attacks")
            tests = tests if config["tests"] or config["scenarios"] else []
        for test in tests:
            _add_affixes(test)
        groups, providers = targets.groups(tests), targets.all
        self._keys = keys_among([config, *(provider.entry for provider in providers)])
        self.tests = len({id(test) for _, own in groups for test in own})
        for group in groups:
            self._convert_for(*group)
        if not self.workflows:
            lacking = "provider" if not providers else "prompt" if groups else "test"
            why = config.problem(f"has no {lacking} that can be converted, so nothing was written")
            raise InvalidFiles([*source.unconverted, why])
        self._add_reminder()

    def _convert_for(self, providers: list[Provider], tests: list[Test]) -> None:
        """Models that share their steps, or one provider of another kind."""
        first = providers[0]
        if not (prompts := self._prompts_for(providers, tests)):
            return
        made = Made(first, tests)
        stages = Stages(first, MADE if made else "inputs")
        graders = Graders(self.config, stages)
        assertions = [Assertions(test, graders) for test in tests]
        checks = [each.checks() for each in assertions]
        # Only now is it known whether any assertion takes a step.
        checks = [
            (
                [stages.aimed(made.read_by(c)) for c in shared],
                [stages.aimed(made.read_by(c)) for c in own],
            )
            for shared, own in checks
        ]
        for each in assertions:
            each.staged.trigger |= made.trigger(each.test)
        steps = {
            key: made.before(_steps_for(key, prompt, stages), prompt, self.config)
            for key, prompt in prompts.items()
        }
        self.prompts = max(self.prompts, len(prompts))
        self.unchecked |= {
            id(test)
            for test in tests
            if not (test.default_assertions or test.own_assertions or test.unconverted)
        }
        inputs = _default_inputs(tests, prompts, graders)
        for_all = [c for c in checks[0][0] if all(c in shared for shared, _ in checks)]
        cases = self._cases(assertions, checks, for_all, inputs)
        keys = self._eval_keys(graders) | {"expect": masked(for_all, self._keys) or [_SUCCEEDS]}
        for test in tests:
            if not any(prompt.is_among(test.keys.get("prompts")) for prompt in prompts.values()):
                problem = test.keys["prompts"].problem("no converted prompt has this name")
                self.config.source.unconverted.append(problem)
        # A prompt that takes several steps is replayed with them all, so they are a workflow.
        alone = [key for key in prompts if list(steps[key]) != [key] or stages]
        parts = {"": [key for key in prompts if key not in alone]} | {key: [key] for key in alone}
        label = first.label if self.workflows else ""
        for name, part in parts.items():
            if part:
                wanted = f"{self.name} {label} {name if len(prompts) > 1 else ''}"
                self.workflows.append(slug(wanted, self.workflows, longest=100))
                self._add_workflow({k: v for key in part for k, v in steps[key].items()}, inputs)
                for key in part:
                    scope = {"scope": "workflow"} if name else {"step": key}
                    pairs = zip(tests, cases, strict=True)
                    own = [c for t, c in pairs if prompts[key].is_among(t.keys.get("prompts"))]
                    self._add_eval(key, scope, own, own == cases, keys)

    def _prompts_for(self, providers: list[Provider], tests: list[Test]) -> dict[str, Prompt]:
        first, given = providers[0], dict[str, Prompt]()
        prompts = prompts_of(self.config, tests, first)
        if first.model:
            self._name_models(providers, prompts)
        if not first.request:
            return prompts
        for key, prompt in prompts.items():
            with self.config.source.noting():
                if prompt.is_among(first.entry["prompts"]):
                    give(prompt, first, tests)
                    given[key] = prompt
        return given

    def _name_models(self, providers: list[Provider], prompts: dict[str, Prompt]) -> None:
        names = [
            self.models.name_for(provider.written, provider.label, None if index else "default")
            for index, provider in enumerate(providers)
        ]
        if names[1:] or not self.model_names:
            self.model_names = list(dict.fromkeys(self.model_names + names))
        for prompt in prompts.values():
            allowed = (
                n
                for n, p in zip(names, providers, strict=True)
                if prompt.is_among(p.entry["prompts"])
            )
            if (name := next(allowed, names[0])) != "default":
                prompt.step["model"] = name

    def _add_workflow(self, steps: JsonObject, inputs: JsonObject) -> None:
        description = str(self.config["description"].value or "").strip()
        workflow = _given(description=description, inputs=inputs, steps=steps)
        self.files[f"workflows/{self.workflows[-1]}.yaml"] = safe = masked(workflow, self._keys)
        if safe != workflow:
            self.config.source.unconverted.append(self.config["prompts"].problem(_KEY_LEFT_OUT))

    def _cases(
        self,
        assertions: list[Assertions],
        checks: list[tuple[list[JsonObject], list[JsonObject]]],
        for_all: list[JsonObject],
        defaults: JsonObject,
    ) -> list[JsonObject]:
        cases: dict[str, JsonObject] = {}
        tests = [each.test for each in assertions]
        for test, each, (shared, own) in zip(tests, assertions, checks, strict=True):
            inputs = {
                name: value
                for name, value in test.inputs.items()
                if name not in test.files or defaults.get(name) != value
            }
            description = str(test.entry["description"].value or "").strip()
            expect = [check for check in shared if check not in for_all] + own
            written = _given(
                description=description, inputs=inputs, trigger=each.staged.trigger, expect=expect
            )
            case = masked(written, self._keys)
            if case != written or masked(for_all, self._keys) != for_all:
                self.config.source.unconverted.append(problem := test.entry.problem(_KEY_LEFT_OUT))
                case["expect"] = [*case.get("expect", []), todo(problem)]
            name = slug(case.get("description") or _gist_of(test, tests, case)) or "test"
            case_id = slug(name, cases)
            cases[case_id] = {"case_id": case_id} | case
        return list(cases.values())

    def _eval_keys(self, graders: Graders) -> JsonObject:
        config, keys = self.config, dict[str, Json]()
        judge = most_used(graders.judges, config, "judge")
        if judge and (name := self.models.name_for(judge.written, judge.label, "judge")) != "judge":
            keys["judge_model"] = name
        if graders.judges and not (judge or self.model_names or self.models.settings.models):
            self.models.name_for(USUAL_JUDGE, "judge", "judge")
        if graders.embedders:
            embedder = most_used(graders.embedders, config, "embedding model")
            written = embedder.written if embedder else USUAL_EMBEDDER
            if self.models.name_for(written, "embedder", "embedding") != "embedding":
                config.note("`similar` asks the `embedding` model that evalbot.yaml already has")
        repeat = config["commandLineOptions"]["repeat"] or config["evaluateOptions"]["repeat"]
        return keys | ({"repeat": int(count)} if (count := repeat.number() or 1) > 1 else {})

    def _add_eval(
        self, key: str, scope: JsonObject, cases: list[JsonObject], are_all: bool, keys: JsonObject
    ) -> None:
        if not cases:
            return
        name = self.workflows[-1]
        same = (path for path, content in self.files.items() if content == cases)
        taken = [stem_of(path) for path in self.files if path.startswith("datasets/")]
        stem = slug(name if are_all else f"{name} {key}", taken, longest=150)
        dataset = next(same, f"datasets/{stem}.yaml")
        self.files[dataset] = cases
        self.files[f"evals/{name}/{key}.yaml"] = scope | {"cases": dataset} | keys
        self.cases += len(cases)

    def _add_reminder(self) -> None:
        """Without it, a run would be green for want of the tests or prompts that were left out."""
        named = {text for place, text in leaves(self.files) if place[-1] == "todo"}
        todos = masked([todo(p) for p in sorted(set(self.config.source.unconverted))], self._keys)
        if left := [check for check in todos if check["todo"] not in named]:
            steps = self.files[f"workflows/{self.workflows[0]}.yaml"]["steps"]
            path = f"evals/{self.workflows[0]}/{slug('not converted', steps)}.yaml"
            self.files[path] = {"step": next(iter(steps)), "expect": left}


def _given(**keys: Json) -> JsonObject:
    return {key: value for key, value in keys.items() if value}


def _steps_for(key: str, prompt: Prompt, stages: Stages) -> JsonObject:
    maker = _given(**{MAKER: prompt.maker})
    return maker | (stages.around(prompt) if stages else {key: prompt.step})


def _add_affixes(test: Test) -> None:
    for name in ("prefix", "suffix"):
        if affix := test.option(name):
            text = test.rendered(affix, str(affix.value))
            test.variables[f"prompt_{name}"] = text


def _default_inputs(tests: list[Test], prompts: dict[str, Prompt], graders: Graders) -> JsonObject:
    """A file that all tests read counts as part of the steps. A missing variable is empty."""
    sources = {*graders.rubrics, *(t for prompt in prompts.values() for t in prompt.templates)}
    names = sorted({name for source in sources for name in nunjucks.defaults_for(source)})
    first = tests[0]
    files = [n for n in first.files if all(t.files.get(n) == first.files[n] for t in tests)]
    own = {name: value for prompt in prompts.values() for name, value in prompt.inputs.items()}
    return dict.fromkeys(names, "") | {name: first.inputs[name] for name in files} | own


def _gist_of(test: Test, tests: list[Test], case: JsonObject) -> str:
    """What tells it from the first test, or the first from the last."""
    other = tests[-1] if test is tests[0] else tests[0]
    inputs = case.get("inputs", {})
    own = {
        name: v for name, v in inputs.items() if test.variables[name] != other.variables.get(name)
    }
    shown = (test.files.get(name, value) for name, value in (own or inputs).items())
    return " ".join(str(value)[:200] for value in shown if not isinstance(value, dict | list))
