"""For each parser that `fuzz.py` tries, good input and the way that a command reads it."""

import csv
import io
import json
import shutil
import tempfile
from collections.abc import Callable
from datetime import date
from functools import partial
from pathlib import Path
from typing import NamedTuple

from openpyxl import Workbook

from evalbot import loading
from evalbot.bot.commands.parsing import USAGE, command_lines, parse
from evalbot.commands.init.promptfoo import convert
from evalbot.documents.writing import to_yaml
from evalbot.engine.summary import listed
from evalbot.models.call import NoAnswer
from evalbot.models.forwarding import AppRequest
from evalbot.models.transport import _decoded
from evalbot.models.wire import events, format_of
from evalbot.plan.fingerprint import step_fingerprint
from evalbot.plan.fit import fit_of
from evalbot.plan.warnings import warnings_about
from evalbot.privacy.masker import masked
from evalbot.records.importing import from_files
from evalbot.records.importing.formats.source import Naming
from evalbot.records.pinned import pinned_runs
from evalbot.records.store.runs import Store
from evalbot.repo.patched import Patched
from evalbot.repo.working_tree import WorkingTree
from evalbot.report.runs import table
from evalbot.spec.settings import Model
from tests.support import model_bedrock
from tests.support.model_replies import Say, UseTools, spell
from tests.support.model_server import ALL_FORMATS, ModelRequest
from tests.support.model_streams import as_events, as_text

ROOT = Path(__file__).parent.parent
STORED = ROOT / "tests/formats/samples"
SCRATCH = tempfile.TemporaryDirectory()
AGENT = b"steps: {s: {kind: agent, prompt: '{{ trigger.question }}'}}"
TABLE = [
    ["case_id", "trigger.question", "inputs.n", "inputs.tags", "inputs.zip:text", "expected"],
    ["a", 'Say "hi",\ntwice', 1.5, '["x", {"y": 1}]', "02134", True],
    ["b", date(2024, 2, 3), 2, "[]", 0.15, False],
]
CASES = [
    {"case_id": "a", "trigger": {"question": "Hi"}, "expected": 1.5, "must_pass": False},
    {"trigger": {"question": "Why?"}, "expected": "x", "now": "2024-02-03T04:05:06Z"}
    | {"stubs": {"find": {"returns": [1]}}, "expect": [{"path": "text", "matches": "^a+"}]},
]
PROMPTFOO = b"""
prompts: ["Say {{ q | upper }}", {label: two, raw: "{% if q %}{{ q }}{% endif %}"}]
providers:
  - openai:gpt-4o-mini
  - {id: "anthropic:messages:claude-x", label: b, config: {temperature: 0, max_tokens: 9}}
defaultTest: {vars: {n: 1}, options: {transform: output.trim()}, assert: [{type: is-json}]}
scenarios: [{config: [{vars: {q: c}}], tests: [{assert: [{type: regex, value: "^a+"}]}]}]
tests:
  - description: one
    vars: {q: [a, b]}
    threshold: 0.5
    assert:
      - {type: not-icontains-any, value: [x, "{{ q }}"], weight: 2, metric: m}
      - {type: javascript, value: output.length > 1}
      - {type: python, value: "len(output) > 1"}
      - {type: word-count, value: {min: 1, max: 5}}
      - {type: contains-json, value: {type: object, required: [a]}}
      - type: assert-set
        assert: [{type: llm-rubric, value: Is kind}, {type: latency, threshold: 100}]
  - file://tests.csv
"""
PROMPTFOO_TABLE = (
    b'q,__expected1,__expected2,__description\na,"contains-any: x,y",similar(0.8):b,c\n'
)


class Sample(NamedTuple):
    name: str
    data: bytes
    # Whether the bytes were read without a complaint.
    read: Callable[[bytes], bool]


def _project(files):
    return loading.load_with_problems(Patched(WorkingTree(Path(SCRATCH.name, "no"), None), files))


def _found(folder, pattern):
    return sorted(folder.glob(pattern)) if folder else []


def _lint(others, name, data):
    project = _project(others | {name: data})
    if project.problems:
        return False
    evals = list(project.evals.values())
    for case in evals:
        listed(case, fit_of(case, project))
    warnings_about(project, project.workflows, evals)
    for workflow in project.workflows.values():
        for step in workflow.steps.values():
            step_fingerprint(step, workflow, project)
    _store(pinned_runs(project))
    return True


def _store(runs):
    if runs:
        with tempfile.TemporaryDirectory() as folder:
            store = Store(Path(folder))
            for run in runs:
                store.save(run)
            table(list(store.records()))
            assert not store.warnings, store.warnings


def _import(project, naming, data):
    (path := Path(SCRATCH.name, "runs.json")).write_bytes(data)
    imported = from_files([str(path)], project, naming)
    _store(imported.runs)
    return not imported.problems


def datasets(_):
    book, workbook, text = Workbook(), io.BytesIO(), io.StringIO()
    for row in [["Cases"], *TABLE, ["c", None, 3, "[]", "1", True]]:
        book.active.append(row)
    book.active.merge_cells("B4:B5")
    book.active["E4"].number_format = "0%"
    book.save(workbook)
    csv.writer(text).writerows(TABLE)
    own = "Question: trigger.question, Answer: expected, N: null"
    for name, data, columns in [
        ("a.csv", text.getvalue().encode(), ""),
        ("b.csv", b"sep=;\nQuestion;Answer;N;Notes\nHi;['a'];1;\n\nHo;['b'];2;x\n", own),
        ("a.xlsx", workbook.getvalue(), ""),
        ("a.jsonl", "\n".join(map(json.dumps, CASES)).encode(), ""),
        ("b.jsonl", b'{"Question": "Hi", "Answer": {"a": 1}, "N": 1}\n', own),
        ("a.json", json.dumps(CASES).encode(), ""),
        ("a.yaml", to_yaml(CASES).encode(), ""),
    ]:
        spec = f"step: s\ncases: {name}\nexpect: [{{equals: {{$from: expected}}}}]\n"
        spec += f"columns: {{{columns}}}" if columns else ""
        others = {"workflows/w.yaml": AGENT, "evals/w/e.yaml": spec.encode()}
        yield Sample(name, data, partial(_lint, others, name))


def traces(folder):
    shop = loading.load(WorkingTree(STORED / "project", None))
    own = [STORED / name for name in ("otlp.json", "spans.json", "fixtures.jsonl")]
    for path in [*own, *_found(STORED, "stored/*.recorded.*")]:
        yield Sample(path.name, path.read_bytes(), partial(_import, shop, Naming()))
    read = partial(_import, _project({"workflows/w.yaml": AGENT}), Naming("w", {"*": "s"}))
    for path in _found(folder, "traces/*.json"):
        yield Sample(path.name, path.read_bytes(), read)


def n8n(folder):
    orders = ROOT / "examples/n8n/exports/orders.json"
    for path in [orders, *_found(folder, "n8n/workflows/*.json")]:
        yield Sample(path.name, path.read_bytes(), partial(_lint, {}, "workflows/w.json"))
    gave = {"startTime": 1, "executionTime": 2, "data": {"main": [[{"json": {"total": 1}}]]}}
    ran = {"Webhook": [gave], "Price": [gave | {"source": [{"previousNode": "Webhook"}]}]}
    own = {"id": 1, "startedAt": "2024-02-03T04:05:06Z", "data": {"resultData": {"runData": ran}}}
    exports = [own | {"workflowData": json.loads(orders.read_bytes())}]
    exports += [json.loads(path.read_bytes()) for path in _found(folder, "n8n/executions/*.json")]
    for number, export in enumerate(exports):
        project = _project({"workflows/w.json": json.dumps(export["workflowData"]).encode()})
        read = partial(_import, project, Naming())
        # There are fewer of these than workflows.
        yield from [Sample(f"execution{number}.json", json.dumps(export).encode(), read)] * 15


def _convert(beside, config, name, data):
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(beside, folder, dirs_exist_ok=True)
        Path(folder, name).write_bytes(data)
        return not convert(Path(folder), Path(folder, config), {}).unconverted


def promptfoo(folder):
    (own := Path(SCRATCH.name, "promptfoo")).mkdir()
    files = {"promptfooconfig.yaml": PROMPTFOO, "tests.csv": PROMPTFOO_TABLE}
    for name, data in files.items():
        (own / name).write_bytes(data)
        yield from [Sample(name, data, partial(_convert, own, "promptfooconfig.yaml", name))] * 4
    for path in _found(folder, "promptfoo/**/promptfooconfig.yaml"):
        top = folder.joinpath(*path.relative_to(folder).parts[:2])
        name = path.relative_to(top)
        yield Sample(path.name, path.read_bytes(), partial(_convert, top, name, name))


def _relay(call, content_type, data):
    reply = _decoded(data, content_type, is_turn=True)
    call.used(reply)
    try:
        call.read(reply)
    except NoAnswer:
        masked(reply)
        return False
    said = call.reply_in(reply)
    masked([said.text, [request.args for request in said.tool_requests]])
    return True


def streams(_):
    asked = {"role": "user", "content": [{"type": "text", "text": "Hi"}], "parts": [{"text": "Hi"}]}
    body = {"model": "m", "messages": [asked], "contents": [asked], "stream": True}
    for provider in ALL_FORMATS:
        model = Model(provider=provider, model="m", base_url="http://127.0.0.1:1/v1")
        call = AppRequest(model, format_of(model), "/", body).call()
        counted = {"stream_options": {"include_usage": True}}
        request = ModelRequest(provider, body | counted, {})
        for say in (Say("Hi", thinking="Hm"), UseTools(("a", {"b": 1}), ("c", {}), text="So")):
            whole = spell(say, request)
            stream, read = list(as_events(whole, request)), partial(_relay, call, events.TEXT)
            yield Sample(f"{provider}.json", json.dumps(whole).encode(), read)
            if provider == "bedrock":
                binary = partial(_relay, call, events.BINARY)
                yield Sample("bedrock.bin", model_bedrock.framed(stream), binary)
                # Damage to a frame ends at its checksum, so this one is framed afterwards.
                yield Sample("frames.json", json.dumps(stream).encode(), partial(_framing, binary))
            else:
                yield Sample(f"{provider}.sse", as_text(stream, request).encode(), read)


def _framing(read, data):
    try:
        frames = model_bedrock.framed(json.loads(data))
    except (ValueError, TypeError, AttributeError, RecursionError):
        frames = data
    return read(frames)


def _obey(data):
    return bool(parse(command_lines(data.decode(errors="replace"))))


def comments(_):
    around = "> /eval no\n\n```\n/eval no\n```\n\n<pre>\n\n- a\n\n</pre>\n\n"
    for name in USAGE:
        rest = {"fix": "--pr 1234567", "apply": "", "draft": "w:s"}.get(name, "`w/e#a` 'w:a b'")
        for text in (f"/eval {name} {rest}", f"{around}Thanks!\n/eval {name} {rest}\r\n"):
            yield Sample("comment.md", text.encode(), _obey)


PARSERS = {each.__name__: each for each in (datasets, traces, n8n, promptfoo, streams, comments)}
