import json
import random

import pytest
import yaml
from jsonschema import Draft202012Validator

from evalbot.documents.document import Document
from tests.support.needs import PROJECT
from tests.support.repos import settings

FILES = {
    "workflows/w.yaml": "steps:\n  s:\n    kind: llm\n    prompt_file: p.md\n",
    "p.md": "Première ligne\n{{ trigger.text }}\n",
    "evals/w/e.yaml": "step: s\ntrigger:\n  text: |\n    a\n    b\nexpect:\n  - contains: ok\n",
}


def parsed(text):
    data, problems = Document("f.yaml", text).parse()
    assert problems == []
    return data


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *((word, word) for word in ("2024-01-05", "NO", "on", "yes", "12:30", "1_000", "0b1")),
        *(('"1e3"', "1e3"), ("'007'", "007"), ("!!str 1", "1"), ("'null'", "null")),
        *((code, code) for code in ("02134", "0o17", "0x1F", "+4915112345678", "-007")),
        *(("0", 0), ("-3", -3), ("1e3", 1000.0), (".5", 0.5)),
        *(("true", True), ("False", False), ("~", None), ("", None), ("!!int '3'", 3)),
    ],
)
def test_scalars_have_yaml_1_2_types(text, value):
    found = parsed(f"a: {text}")["a"]
    assert json.dumps(found) == json.dumps(value)


def test_keys_are_text_and_merges_yield_to_own_keys():
    data = parsed("a: &a {x: 1, 404: 2}\nb: {x: 3, <<: *a}\n")
    assert data["b"] == {"x": 3, "404": 2}


def test_json_reads_as_the_same_value():
    chance = random.Random(1)
    scalars = [None, True, 0, -7, 2.5, 1e30, "", "null", "1e3", "007", "é: #", "{{ a }}", "\n"]

    def value(depth):
        kind = chance.randrange(3 if depth else 1)
        items = [value(depth - 1) for _ in range(chance.randrange(4))] if kind else None
        return [chance.choice(scalars), items, {f"k{i}": v for i, v in enumerate(items or ())}][
            kind
        ]

    for _ in range(200):
        data = {"a": value(3)}
        assert parsed(json.dumps(data, ensure_ascii=False)) == data


@pytest.mark.parametrize(
    "saved",
    [
        lambda name, text: text,
        lambda name, text: "\ufeff" + text,
        lambda name, text: text.replace("\n", "\r\n"),
        lambda name, text: text.rstrip("\n"),
        lambda name, text: f"---\n{text}---\n" if name.endswith("yaml") else text,
    ],
    ids=["clean", "bom", "crlf", "no last line break", "dashes"],
)
def test_how_a_file_was_saved_changes_nothing(repo, model, saved):
    repo.commit(FILES | {"evalbot.yaml": settings(model)})
    repo.write({name: saved(name, text).encode() for name, text in FILES.items()})
    assert repo.check().json["evals"] == []
    assert repo.run().code == 0
    assert model.requests[0].prompt == "Première ligne\na\nb\n"


def test_names_may_have_spaces_and_accents(repo):
    step = {"kind": "python", "code_file": "mes règles/é.py"}
    repo.commit(
        {
            "evalbot.yml": settings(),
            "workflows/café crème.yml": {"steps": {"étape 1": step}},
            "mes règles/é.py": "return 1",
            "evals/café crème/sous dossier/déjà vu.yml": "step: étape 1\nexpect: [{equals: 1}]",
        }
    )
    head = repo.commit({"mes règles/é.py": "return 2"})
    ran = repo.evalbot("check", "--base", f"{head}~", "--head", head, "--json")
    assert (ran.only["id"], ran.only["verdict"]) == (
        "café crème/sous dossier/déjà vu",
        "regression",
    )
    assert ran.json["steps"][0]["because"] == ["mes règles/é.py"]


def test_other_files_beside_evals_are_passed_over(repo):
    repo.write(
        {
            "evalbot.yaml": "tools:\n  # none yet\nsandbox: {mode: local}\n",
            "workflows/w.json": '{\n\t"steps": {"s": {"kind": "python", "code": "return 1"}}}',
            "evals/w/e.yaml": "step: s\nexpect: [{equals: 1}]",
            "evals/w/._e.yaml": b"\x00\x05\xff",
            "evals/w/README.md": "Notes",
            "evals/decisions.yaml": "{}",
        }
    )
    assert repo.run().only["outcome"] == "passed"


@pytest.mark.parametrize("committed", [False, True])
def test_a_link_inside_the_repository_is_followed(repo, model, committed):
    repo.write(FILES | {"evalbot.yaml": settings(model), "shared/p.md": "linked"})
    (repo.root / "p.md").unlink()
    (repo.root / "p.md").symlink_to("workflows/../shared/p.md")
    assert repo.run(*(["--ref", repo.commit()] if committed else [])).code == 0
    assert model.requests[0].prompt == "linked"


def test_the_schemas_accept_the_example_and_refuse_a_typo(repo):
    schemas, root = repo.evalbot("schema").json, PROJECT / "examples/support"
    places = {"settings": "evalbot.yaml", "workflow": "workflows/*", "eval": "evals/*/*"}
    for kind, pattern in places.items():
        assert repo.evalbot("schema", kind).json == schemas[kind]
        validator = Draft202012Validator(schemas[kind])
        files = [yaml.safe_load(path.read_text()) for path in root.glob(pattern)]
        assert files
        assert [list(validator.iter_errors(data)) for data in files] == [[]] * len(files)
        assert not validator.is_valid(files[0] | {"typo": 1})


def test_the_answers_schema_takes_what_decide_writes(repo):
    repo.write({"workflows/w.yaml": {"steps": {"s": {"kind": "llm", "prompt": "Hi"}}}})
    assert repo.evalbot("decide", "w:s", "dismiss").code == 0
    validator = Draft202012Validator(repo.evalbot("schema", "decisions").json)
    assert validator.is_valid(yaml.safe_load(repo.read("evals/decisions.yaml")))
    assert not validator.is_valid({"answers": {"w:s": {"answer": "later"}}})


@pytest.mark.parametrize(
    ("text", "line", "says"),
    [
        ("inputs:\n  a:\xa01\n  b: 2\n", 2, "no-break space"),
        ("inputs:\n  a:\xa01\n", 2, "no-break space"),
        ("inputs:\n  a: refund\xa0# never\n", 2, "no-break space"),
        ("inputs: {a:\xa01}\n", 1, "no-break space"),
        ("inputs:\n\xa0\xa0a: 1\n", 2, "no-break space"),
        ("inputs:\n  a:\n  -\xa0b\n", 3, "no-break space"),
        ("```yaml\ninputs: {}\n```\n", 1, "Markdown fence"),
    ],
)
def test_yaml_that_was_pasted_from_a_page_is_not_misread(repo, text, line, says):
    repo.write(FILES | {"workflows/w.yaml": text + FILES["workflows/w.yaml"]})
    problems = repo.run().json["problems"]
    assert [p["line"] for p in problems if says in p["message"]] == [line]


def test_a_no_break_space_inside_text_is_text():
    text = 'a: 5\xa0€\nb: "\xa0x:\xa0y"\nc: Note:\xa0late'
    assert parsed(text) == {"a": "5\xa0€", "b": "\xa0x:\xa0y", "c": "Note:\xa0late"}


@pytest.mark.parametrize(
    ("old", "new", "says"),
    [
        ('"output": 5', '"output": NaN', "JSON has no `NaN`"),
        ('"output": 5', '"output": 1e999', "`1e999` is too large"),
        ('"schema": 1', '"schema": 2', "upgrade evalbot"),
        ('"command": "run"', '"command": "RUN"', "`command` should be"),
        ('{"schema"', '// note\n{"schema"', "line 1"),
    ],
)
def test_merge_says_what_is_wrong_with_a_report(repo, old, new, says):
    report = min(PROJECT.glob("tests/formats/samples/stored/*.report.*")).read_text()
    ran = repo.write({"1.json": report.replace(old, new)}).evalbot("merge", "1.json")
    assert (ran.code, says in ran.err) == (2, True)


def test_a_number_that_overflows_is_not_read_as_infinity():
    _, [problem] = Document("f.json", '{\n"a": 1e999}').parse()
    assert (problem.line, "too large" in problem.message) == (2, True)


def test_a_step_sees_words_as_they_were_typed_under_any_key(repo, model):
    prompt = "{{ inputs }} {{ trigger.keys }} {{ trigger.items }}"
    written = """
        step: s
        inputs: {day: 2024-01-05, country: NO, mode: on, at: 12:30}
        trigger: {keys: 1, items: 2}
        expect: [{contains: ok}]
    """
    workflow = {"steps": {"s": {"kind": "llm", "prompt": prompt}}}
    repo.write({"evalbot.yaml": settings(model), "workflows/w.yaml": workflow})
    assert repo.write({"evals/w/e.yaml": written}).run().code == 0
    seen = '{"day": "2024-01-05", "country": "NO", "mode": "on", "at": "12:30"} 1 2'
    assert model.requests[0].prompt == seen
