"""What holds for every kind of step. A kind that is listed in `steps` is tested here at once."""

import pytest

from evalbot import steps, templates
from evalbot.loading.loader import Loader
from evalbot.plan.fingerprint import step_fingerprint
from evalbot.repo.repository import Repository
from evalbot.steps.llm import LlmStep
from tests.support.repos import settings

LABELS = {"description"}
FILES = {
    "evalbot.yaml": {
        "models": {"default": "openai:usual"},
        "tools": {"one": {}, "two": {}},
    },
    "one": "1",
    "two": "2",
    "app.py": "def one(): ...\ndef two(): ...\n",
    "app.js": "export function one() {}\nexport function two() {}\n",
}
# Two values for a key, by its name or else by its type.
PAIRS = {
    "call python": ("app:one", "app:two"),
    "call javascript": ("app.js#one", "app.js#two"),
    "before": ([{"path": "/one"}], [{"path": "/two"}]),
    "if": ("inputs.one", "inputs.two"),
    "messages": ("{{ inputs.one }}", [{"role": "user", "content": "two"}]),
    "model": ("openai:one", "openai:two"),
    "schema": ({"type": "object"}, {"type": "array"}),
    "string": ("one", "two"),
    "integer": (1, 2),
    "number": (1, 2),
    "boolean": (False, True),
    "array": (["one"], ["two"]),
    "object": ({"a": "one"}, {"a": "two"}),
}


KINDS = [
    pytest.param(kind, model.model_json_schema(), id=f"{model.__name__}-{kind}")
    for kind, names in steps.KINDS.items()
    for model in map(steps.class_named, names)
]


def pair_for(key, kind, schema):
    own = schema["properties"][key]
    own = own.get("anyOf", [own])[0]
    by_type = own.get("enum") or PAIRS[own.get("type", "object")]
    return (PAIRS.get(f"{key} {kind}") or PAIRS.get(key) or by_type)[:2]


def step_of(kind, schema, /, **keys):
    """The smallest step of the kind that has these keys."""
    needed = [*schema["required"], *({"prompt", "code"} & schema["properties"].keys())]
    needed = [key for key in needed if key != "kind" and f"{key}_file" not in keys]
    return {"kind": kind} | {key: pair_for(key, kind, schema)[0] for key in needed} | keys


def load(repo, steps):
    repo.write({"workflows/w.yaml": {"steps": steps}})
    return Loader().load(Repository(repo.root).version(None))


def digests(repo, steps):
    project = load(repo, steps)
    assert project.problems == []
    workflow = project.workflows["w"]
    return {
        key: step_fingerprint(step, workflow, project).digest
        for key, step in workflow.steps.items()
    }


@pytest.mark.parametrize(("kind", "schema"), KINDS)
def test_each_key_changes_the_fingerprint_or_is_a_label(repo, kind, schema):
    keys = schema["properties"].keys() - {"kind"}
    before, after = (
        {key: step_of(kind, schema, **{key: pair_for(key, kind, schema)[side]}) for key in keys}
        for side in (0, 1)
    )
    old, new = digests(repo.write(FILES), before), digests(repo, after)
    assert {key for key in keys if old[key] == new[key]} == LABELS


@pytest.mark.parametrize(("kind", "schema"), KINDS)
def test_the_apps_files_count_for_just_the_kinds_that_run_it(repo, kind, schema):
    steps = {"s": step_of(kind, schema)}
    old = digests(repo.write(FILES), steps)
    new = digests(repo.write({"helper.py": "LIMIT = 2\n"}), steps)
    runs_the_app = load(repo, steps).workflows["w"].steps["s"].traits.app is not None
    assert (old != new) == runs_the_app


@pytest.mark.parametrize(("kind", "schema"), KINDS)
def test_a_text_is_the_same_in_a_file_of_its_own(repo, kind, schema):
    keys = [key.removesuffix("_file") for key in schema["properties"] if key.endswith("_file")]
    inline = {key: step_of(kind, schema, **{key: FILES["one"]}) for key in keys}
    in_files = {key: step_of(kind, schema, **{f"{key}_file": "one"}) for key in keys}
    plain = {"plain": step_of(kind, schema)}
    assert digests(repo.write(FILES), plain | inline) == digests(repo, plain | in_files)


def with_template(kind, schema, key):
    """A step in whose `key` every text is a template that reads `inputs.given`, and its files."""
    template = "Say {{ inputs.given }}"
    if key.endswith("_file"):
        return step_of(kind, schema, **{key: key}), {key: template}
    usual = pair_for(key, kind, schema)[0]
    value = {dict: {"user": template}, list: [template]}.get(type(usual), template)
    return step_of(kind, schema, **{key: value}), {}


@pytest.mark.parametrize(("kind", "schema"), KINDS)
def test_the_templates_that_a_replay_renders_are_its_reads(repo, model, monkeypatch, kind, schema):
    repo.write(FILES | {"evalbot.yaml": settings(model, tools={"one": {}})})
    render, sources = templates.render, []

    def noting(source, variables):
        sources.append(source)
        return render(source, variables)

    monkeypatch.setattr(templates, "render", noting)
    rendered, read = set(), set()
    for key in schema["properties"].keys() - {"kind", "if"}:
        step, files = with_template(kind, schema, key)
        project = load(repo.write(files), {"s": step})
        if project.problems:
            continue
        if "given" in project.workflows["w"].steps["s"].reads().named("inputs"):
            read.add(key)
        case = {"step": "s", "inputs": {"given": 1}, "expect": [{"status": "succeeded"}]}
        sources.clear()
        ran = repo.write({"evals/w/e.yaml": case}).run("--sandbox", "local")
        assert ran.only["outcome"] != "skipped"
        if any("inputs.given" in source for source in sources):
            rendered.add(key)
    assert rendered == read


@pytest.mark.parametrize(("kind", "schema"), KINDS)
def test_a_mistake_is_reported_at_its_own_key(repo, kind, schema):
    steps = {"s": step_of(kind, schema, timeout=0, descripton="Mine")}
    assert sorted(problem.message for problem in load(repo.write(FILES), steps).problems) == [
        "steps.s.timeout: must be greater than 0",
        "steps.s: unknown key `descripton`; did you mean `description`?",
    ]


@pytest.mark.parametrize(("kind", "schema"), KINDS)
def test_each_key_is_described_for_editors(kind, schema):
    assert [key for key, own in schema["properties"].items() if not own.get("description")] == []


def test_a_copy_with_another_text_has_its_own_reads():
    step = LlmStep(kind="llm", prompt="{{ inputs.a }}")
    assert list(step.reads().named("inputs")) == ["a"]
    copy = step.model_copy(update={"prompt": "{{ inputs.b }}"})
    assert list(copy.reads().named("inputs")) == ["b"]
    assert step == LlmStep(kind="llm", prompt="{{ inputs.a }}")
