"""Valid inputs, damaged at random: each is read, or refused in evalbot's own words.

EVALBOT_TEST_FUZZ multiplies the number of tries.
"""

import contextlib
import json
import os
import random
import re
from pathlib import Path

import pytest

from evalbot import templates
from evalbot.bot.commands import parsing
from evalbot.commands.merge import read_report
from evalbot.documents import editing
from evalbot.errors import EvalbotError, UsageError
from evalbot.json_text import strict_json
from evalbot.loading.loader import Loader
from evalbot.models.reply_text import json_in, without_thinking
from evalbot.plan.fingerprint import eval_definition, step_fingerprint
from evalbot.plan.fit import fit_of
from evalbot.records import importing
from evalbot.records.store.codec import decode, encode
from evalbot.repo.patched import Patched
from evalbot.repo.working_tree import WorkingTree
from evalbot.report import markdown_text
from evalbot.values import to_json

TIMES = int(os.environ.get("EVALBOT_TEST_FUZZ", "1"))
SAMPLES = Path(__file__).parents[1] / "formats/samples"
PIECES = [
    *"{}[]()\"'`,:;|>#&*!?%@-.\\/ \t\n\r\0\x85\xa0\u2028\ufeffé😀",
    *("{{", "}}", "{%", "%}", "&a ", "*a", "<<: ", "!!int ", "!!null ", "? ", "- ", "---\n", "```"),
    *("\\ud83d", "\\u0000", "NaN", "1e999", "$from", "..", "<think>", "</think>"),
]
VALUES = [
    *("null", "true", "0", "-1", "1.5", "1e999", "9" * 30, "9" * 400, "9" * 5000, '""', '"x"'),
    *("[]", "{}", "[null]", "[[]]", "[{}]", '{"a": null}', '"\\ud83d"', '{"$from": 1}'),
]
TOKEN = re.compile(r'"[^"\n]*"|\[[^][]*\]|\{[^{}]*\}|[\w.]+')

FILES = {
    "evalbot.yaml": """\
workflows: [workflows/*]
models:
  default: {model: m, base_url: "http://127.0.0.1:1/v1", price: {input: 1, output: 2}}
  judge: anthropic:m
tools:
  get: {mutating: false, parameters: {type: object}, http: {url: "http://h/{{ args.id }}"}}
egress: [h]
sandbox: {memory: 512m, setup_files: [p.md], timeout: 5}
gate: {max_samples: 15}
batches: {smoke: {run: {shop/e: 3}, schedule: "30 8 * * 1-5", timezone: UTC}}
""",
    "workflows/shop.yaml": """\
inputs: &a {team: x}
steps:
  total: {kind: python, code: "return sum(trigger['prices'])"}
  answer:
    kind: agent
    if: steps.total.output > 1
    prompt_file: p.md
    tools: [get]
  js:
    kind: javascript
    code: |
      const {a} = steps["total"]; return `${a}` + inputs.team;
  get: {kind: tool, tool: get, with: {id: "{{ inputs.team }}"}}
scorers: [{name: n, if: "true", min: 1}]
""",
    "workflows/other.json": '{"steps": {"s": {"kind": "llm", "prompt": "H", "params": {"n": 1}}}}',
    "p.md": "{% for p in trigger.prices %}{{ p | round(1) }}{% endfor %} {{ steps.total.output }}",
    "evals/shop/e.yaml": """\
step: answer  # why
now: 2026-01-05
trigger: &a {prices: [2, 3]}
inputs: {<<: *a}
steps:
  total:
    output: 5
stubs: {get: [{when: {id: 1}, returns: 1}, {fails: down}]}
cases: [{case_id: a, expected: {n: 1}}]
expect:
  - {path: "data.a[0]", equals: {$from: expected.n}}
  - matches: ^a{2}(b|c)$
  - schema: {properties: {a: {pattern: x}}}
  - judge: |
      Names {{ expected.n }}
""",
    "evals/decisions.yaml": "version: 1\nanswers:\n  shop:js: {answer: dismiss, fingerprint: ab}\n",
    "c.csv": 'case_id,trigger.prices,inputs.n,expected,expect\na,"[1, 2]",1.5,x,\nb,[],2,"y\nz",\n',
    "c.jsonl": '{"case_id": "a", "expected": 1.5}\n{"case_id": "b", "expected": {"a": ["x"]}}\n',
    "c.json": '{"cases": [\n{"case_id": "a", "expected": "x", "trigger": {"prices": [1]}}]}',
}
OVER_DATASETS = {
    f"evals/shop/{end}.yaml": f"step: total\ncases: c.{end}\nexpect: [equals: {{$from: expected}}]"
    for end in ("csv", "jsonl", "json")
}


def damaged(text, count):
    chance = random.Random(count)
    for _ in range(count * TIMES):
        result = text
        for _ in range(chance.choice([1, 1, 2, 4])):
            start = chance.randrange(len(result) + 1)
            end, new = start + chance.choice([0, 0, 1, 8]), chance.choice([*PIECES, "", "", ""])
            if (way := chance.random()) < 0.5 and (token := TOKEN.search(result, start)):
                start, end, new = *token.span(), chance.choice(VALUES)
            elif way < 0.6:
                new = text[chance.randrange(len(text)) :][:30]
            result = result[:start] + new + result[end:]
        yield result


def outcomes(text, count, read):
    """Whether each damaged text was accepted."""
    seen = set()
    for each in damaged(text, count):
        try:
            seen.add(read(each))
        except Exception as error:
            error.add_note(f"the input was {each!r}")
            raise
    return seen


@pytest.fixture
def tree(tmp_path):
    files = {name: text.encode() for name, text in (FILES | OVER_DATASETS).items()}
    return Patched(WorkingTree(tmp_path, None), files)


@pytest.mark.filterwarnings("ignore:invalid escape sequence")
@pytest.mark.parametrize("name", FILES)
def test_a_repositorys_files(tree, name):
    loader = Loader()
    assert loader.load(tree).problems == []

    def read(text):
        project = loader.load(Patched(tree, {name: text.encode()}))
        assert all(p.line >= 1 and p.message for p in project.problems)
        for workflow in project.workflows.values():
            for step in workflow.steps.values():
                step_fingerprint(step, workflow, project)
        for checked in project.evals.values():
            fit_of(checked, project)
            json.dumps(eval_definition(checked), allow_nan=False, default=str)
        return not project.problems

    assert outcomes(FILES[name], 80, read) == {True, False}


@pytest.mark.parametrize(
    "pattern", ["fixtures.jsonl", "otlp.json", "spans.json", "stored/*.recorded.*"]
)
def test_imported_runs(tree, tmp_path, pattern):
    project, file = Loader().load(tree), tmp_path / "runs"

    def read(text):
        file.write_bytes(text.encode())
        imported = importing.from_files([str(file)], project)
        assert imported.runs or imported.problems or imported.unmapped
        for run in imported.runs:
            assert decode(strict_json(b"".join(encode(run)).decode())) == run
        return bool(imported.runs)

    assert outcomes(min(SAMPLES.glob(pattern)).read_text(), 200, read) == {True, False}


def test_a_report_to_merge(tmp_path):
    def read(text):
        (file := tmp_path / "report").write_bytes(text.encode())
        with contextlib.suppress(UsageError):
            return bool(json.dumps(read_report(file).model_dump(), allow_nan=False))
        return False

    assert outcomes(min(SAMPLES.glob("stored/*.report.*")).read_text(), 200, read) == {True, False}


@pytest.mark.parametrize("name", ["evals/shop/e.yaml", "workflows/other.json"])
def test_files_to_edit(name):
    edits = [
        lambda data: editing.set_value(data, ["steps", "total", "output"], {"a": "b\nc"}),
        lambda data: editing.remove(data, ["steps"]),
        lambda data: editing.rename_key(data, ["steps"], "stages"),
    ]

    def read(text):
        made = 0
        for edit in edits:
            with contextlib.suppress(UsageError):
                made += edit(text.encode()) != text.encode()
        return made == len(edits)

    assert outcomes(FILES[name], 150, read) == {True, False}


@pytest.mark.filterwarnings("ignore:invalid escape sequence")
def test_templates():
    def read(source):
        with contextlib.suppress(EvalbotError):
            templates.check(source)
            known = {"trigger": {"prices": [2]}, "steps": {"total": {"output": "x"}}}
            return bool(to_json(templates.render_value(source, known)))
        return False

    for source in FILES["p.md"], "{{ {'a': trigger.prices[0] * 2, 'b': [\"x\" ~ 1.5]} }}":
        assert outcomes(source, 300, read) == {True, False}


def test_a_models_reply():
    def read(text):
        data = json_in(without_thinking(text))
        json.dumps(data, ensure_ascii=False, allow_nan=False).encode()
        return data is not None

    reply = '<think>{"a": 0}</think>\nSee [1]:\n```json\n{"a": [1.5, "b\\"c", {}]}\n```'
    assert outcomes(reply, 1000, read) == {True, False}


def test_a_comment():
    def read(body):
        assert "\n" not in markdown_text.prose(body) + markdown_text.cell(body)
        with contextlib.suppress(UsageError):
            commands = parsing.parse(parsing.command_lines(body))
            assert {command.name for command in commands} <= parsing.USAGE.keys()
            return True
        return False

    body = 'Thanks!\n\n/eval repoint `shop/a b` "new step"\n/eval ignore shop/*\n> /eval fix --pr'
    assert outcomes(body, 400, read) == {True, False}
