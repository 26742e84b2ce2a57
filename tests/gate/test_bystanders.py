import pytest

from evalbot.documents.document import Document
from tests.support.repos import settings

CASES = "".join(f'{{"case_id": {n}}}\n' for n in range(200))


def workflow(name):
    return {
        f"workflows/{name}.yaml": f"steps:\n  s: {{kind: python, code_file: {name}.py}}",
        f"{name}.py": "return [1, inputs, artifacts.get('a')]",
        f"evals/{name}/e.yaml": "step: s\nexpect: [{contains: 1}]",
    }


@pytest.fixture
def warm(repo):
    many = "step: s\ncases: d.jsonl\nexpect: [{contains: 1}]"
    files = workflow("a") | workflow("b") | {"evals/b/many.yaml": many, "d.jsonl": CASES}
    repo.commit(files | {"evalbot.yaml": settings(), "artifacts/a.md": "a"})
    assert repo.check().code == 0
    return repo


def test_a_second_check_reads_only_what_the_change_can_touch(warm, monkeypatch):
    read, original = set(), Document.read
    monkeypatch.setattr(Document, "read", lambda self: read.add(self.path) or original(self))
    ran = warm.write({"a.py": "return [2]"}).check()
    assert (ran.only["id"], ran.only["verdict"]) == ("a/e", "regression")
    assert read == {"evalbot.yaml", "workflows/a.yaml", "evals/a/e.yaml"}


@pytest.mark.parametrize(
    "change",
    [
        {"b.py": "return [1]"},
        {"b.py": None},
        {"d.jsonl": CASES + '{"case_id": "new"}'},
        {"artifacts/a.md": "b"},
        {"evals/b/e.yaml": None},
        {"evals/b/deep/new.yaml": "step: s\nexpects: []"},
        {"workflows/b.yaml": None},
        {"workflows/b.yml": "steps: {s: {kind: tool, tool: t}}"},
        {"evalbot.yaml": settings(workflows=["workflows/a.yaml"])},
        {"evals/c/e.yaml": "step: s\nexpect: [{equals: 1}]"},
    ],
    ids=str,
)
def test_a_second_check_finds_what_a_first_one_would(warm, change):
    def findings():
        report = warm.check("--dry-run").json
        evals = [(e["id"], e["case"], e["fit"]) for e in report["evals"]]
        return [evals, *(report[key] for key in ("steps", "weakened", "problems"))]

    warm.write(change)
    second = findings()
    (warm.root / ".evalbot/cache/workflows-2.json").write_text("damaged")
    assert second == findings() != [[]] * 4
