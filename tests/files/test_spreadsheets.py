"""Files as Excel, Notepad and PowerShell save them. They read the same, and edits keep them so."""

import codecs
import json
import random

import pytest

from evalbot.encoding import decode
from tests.fixes.shop import STEPS, WORKFLOW, fix, shop
from tests.support.deciding import decide
from tests.support.repos import settings

SAVED = {
    "cp1252": lambda text: text.encode("cp1252"),
    "utf-8 with a mark": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 big-endian": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
}
saved_in_each_way = pytest.mark.parametrize("saved", SAVED.values(), ids=SAVED)

TEXTS = ["Grüße aus Zürich", "Où sont mes 5 €?"]
HEADER, ROWS = "case_id,trigger.text\n", f"a,{TEXTS[0]}\nb,{TEXTS[1]}\n"
FILES = {
    "evalbot.yaml": "# Für alle\nsandbox: {mode: local}\n",
    "workflows/w.yaml": "# Für alle\nsteps:\n  s:\n    kind: tool\n    tool: echo\n"
    "    with: {all: '{{ trigger }}'}\n",
    "evals/w/e.yaml": "# Für alle\nstep: s\ncases: d.csv\nexpect: [{called: echo}]\n",
    "d.csv": HEADER + ROWS,
}
CASES = {"a": {"text": TEXTS[0]}, "b": {"text": TEXTS[1]}}


def cases_of(ran):
    assert ran.code == 0, ran.text
    return {e["case"]: e["calls"][0]["args"]["all"] for e in ran.json["evals"]}


@saved_in_each_way
def test_the_encoding_changes_nothing(repo, saved):
    repo.commit(FILES)
    repo.write({name: saved(text) for name, text in FILES.items()})
    assert cases_of(repo.run()) == CASES
    assert cases_of(repo.run("--dataset", "d.csv")) == CASES
    assert repo.check().json["evals"] == []


@pytest.mark.parametrize(
    "text",
    [
        "sep=;\n" + (HEADER + ROWS).replace(",", ";"),
        "Our cases\n" + HEADER + ROWS,
        "Our cases,\nExported on 1 March,\n,\n" + HEADER + ROWS,
        "One case_id for each row\n" + HEADER + ROWS,
        "Case_ID,trigger.text\n" + ROWS,
        "Case Id,Trigger.text\n" + ROWS,
        f"case_id,trigger.text,Remarks\na,{TEXTS[0]},checked\nb,{TEXTS[1]}\n",
        f"# who,case_id,trigger.text\nsales,a,{TEXTS[0]}\n,b,{TEXTS[1]}\n",
    ],
    ids=lambda text: text[:20],
)
def test_titles_capitals_and_notes_change_nothing(repo, text):
    assert cases_of(repo.write(FILES | {"d.csv": text}).run()) == CASES


@pytest.mark.parametrize(
    ("text", "codec"),
    [("Где мой заказ? Верните деньги", "cp1251"), ("Příliš žluťoučký kůň", "cp1250")],
)
def test_another_code_page_is_refused(repo, text, codec):
    ran = repo.write(FILES | {"d.csv": f"{HEADER}a,{text}\n".encode(codec)}).run()
    assert (ran.code, "`d.csv` is not text in UTF-8" in ran.err) == (2, True)


def test_valid_utf_8_is_never_taken_for_anything_else():
    chance = random.Random(1)
    pieces = [*"€é→✓½“”語Ж🙂\x1b\0\xa0 5a\n", "Ã©", "charset=cp1252", HEADER]
    for _ in range(1000):
        text = "".join(chance.choices(pieces, k=chance.randrange(8)))
        assert decode(text.encode()).text == text


@saved_in_each_way
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("d.csv", "Fälle für steps.a.\nCase Id;steps.a.output\nZürich;steps.a.x\n"),
        ("d.jsonl", '{"case_id": "Zürich", "steps": {"a": {"output": 1}}}\n'),
        ("d.json", '{"cases": [{"case_id": "Zürich", "steps": {"a": {"output": 1}}}]}\n'),
    ],
    ids=["csv", "jsonl", "json"],
)
def test_a_decision_keeps_the_encoding_and_every_other_byte(repo, saved, name, text):
    steps = {"b": {"kind": "python", "code": "return 1"}, "s": {"kind": "tool", "tool": "echo"}}
    steps["s"]["with"] = {"all": "{{ steps.b.output }}"}
    written = f"# Für alle\nstep: s\ncases: {name}\nexpect: [{{used_step: a, not: true}}]\n"
    files = {"evalbot.yaml": settings(), "workflows/w.yaml": {"steps": steps}}
    repo.commit(files | {"evals/w/e.yaml": saved(written), name: saved(text)})
    decide(repo, "w/e", "repoint", "b")
    renamed = text.replace(";steps.a.output", ";steps.b.output").replace('"a"', '"b"')
    assert (repo.root / name).read_bytes() == saved(renamed)
    assert (repo.root / "evals/w/e.yaml").read_bytes() == saved(written.replace(": a,", ": b,"))


@saved_in_each_way
def test_a_fix_keeps_the_encoding_and_every_other_byte(repo, saved):
    good = STEPS.replace("thanks", "Grüße")
    shop(repo).commit({WORKFLOW: saved(good)})
    good = good.replace("Prices", "Schätzt")
    repo.write({WORKFLOW: saved(good.replace(">= 100", ">= 1000"))})
    assert fix(repo, "--apply").code == 0
    assert (repo.root / WORKFLOW).read_bytes() == saved(good)


@saved_in_each_way
def test_runs_are_imported_from_any_encoding(repo, saved):
    run = {"workflow": "w", "steps": {"s": {"output": TEXTS[0]}}}
    repo.write(FILES | {"runs.jsonl": saved(json.dumps(run, ensure_ascii=False) + "\n")})
    assert repo.evalbot("import", "runs.jsonl").code == 0
    assert TEXTS[0] in repo.evalbot("show", "@1").out


@saved_in_each_way
def test_json_files_on_the_command_line_are_read_from_any_encoding(repo, saved):
    trigger = saved(json.dumps(CASES["a"], ensure_ascii=False))
    repo.write(FILES | {"t.json": trigger})
    [run] = repo.evalbot("exec", "w", "--trigger", "t.json", "--json").json["runs"]
    assert run["trigger"] == CASES["a"]
    repo.write({"1.json": saved(repo.run("--shard", "1/1").out)})
    assert cases_of(repo.evalbot("merge", "1.json", "--json")) == CASES


@pytest.mark.parametrize("codec", ["utf-16", "utf-8-sig", "shift_jis"])
def test_a_key_in_an_env_file_is_masked_in_any_encoding(repo, codec):
    key = "first-second-third"
    env = f"SHOP_TOKEN={key}\r\n# 「鍵」、ここ。\r\n".encode(codec)
    ran = repo.write(FILES | {".env": env, "d.csv": f"{HEADER}a,{key}\n"}).run()
    assert cases_of(ran) == {"a": {"text": "[redacted]"}}
