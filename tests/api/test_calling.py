"""What `evalbot.run` and `evalbot.check` take and give."""

import asyncio
import json

import pytest

import evalbot
from tests.support.projects import one_step, returning

KEY = "a9Xk2-mQ7vLp0-Zr4Tn8w"


@pytest.fixture
def shop(repo):
    one_step(repo, returning({"total": 2.5}), [{"path": "total", "equals": 2.5}]).commit()
    return repo


def test_a_run_is_the_commands_report_and_is_stored(shop, monkeypatch):
    monkeypatch.chdir(shop.root / "evals")
    report = evalbot.run("w/e", repeat=2, label="mine")
    assert isinstance(report, evalbot.Report)
    assert (report.gate, report.label, report.evals[0].samples.head.passed) == ("passed", "mine", 2)
    [stored] = shop.root.glob(".evalbot/runs/*.report.*.json")
    assert json.loads(json.dumps(report.model_dump())) == json.loads(stored.read_text())


def test_a_check_gives_verdicts_and_a_fix_unless_told_not_to(shop):
    shop.replace("workflows/w.yaml", "2.5", "3")

    async def both():
        checks = (evalbot.acheck(base="main", folder=shop.root, fix=fix) for fix in (True, False))
        return await asyncio.gather(*checks)

    report, without_a_fix = asyncio.run(both())
    [result] = report.evals
    assert (report.gate, result.outcome, result.verdict) == ("failed", "failed", "regression")
    assert (len(report.fixes), without_a_fix.fixes) == (1, [])


def test_invalid_files_are_reported_and_no_pass(shop):
    report = evalbot.check("main", folder=shop.write({"evals/w/e.yaml": "step: [\n"}).root)
    assert (report.gate, report.problems[0].file) == ("error", "evals/w/e.yaml")


@pytest.mark.parametrize(
    ("selector", "keywords", "says"),
    [
        ("w/ee", {}, "no eval matches `w/ee`"),
        (["w/e"], {}, "a selector is text"),
        ("w/e", {"repeat": 0}, "`repeat` is from 1 to 1000"),
        ("w/e", {"cache": "no"}, "`cache` is True or False"),
        ("w/e", {"sandbox": "none"}, "auto, docker or local"),
        ("w/e", {"shard": (1, 2)}, "`shard` is text"),
        ("w/e", {"dataset": "absent.csv"}, "`absent.csv` cannot be read"),
        ("w/e", {"folder": "absent"}, "not a folder"),
    ],
)
def test_wrong_use_raises(shop, selector, keywords, says):
    with pytest.raises(evalbot.UsageError, match=says):
        evalbot.run(selector, **{"folder": shop.root} | keywords)


def test_a_misspelt_keyword_is_not_passed_over():
    with pytest.raises(TypeError, match=r"`dryrun`.*dry_run"):
        evalbot.run(dryrun=True)


@pytest.mark.parametrize("variant", [None, "HEAD"])
def test_a_secret_of_the_environment_is_masked(repo, monkeypatch, variant):
    monkeypatch.setenv("SHOP_TOKEN", KEY)
    one_step(repo, returning(f"it is {KEY}"), [{"equals": "other"}]).commit()
    report = evalbot.run(folder=repo.root, variant=variant)
    assert report.evals[0].output.startswith("it is ")
    assert KEY not in repr(report)


def test_a_secret_of_an_env_file_is_masked_in_an_error(shop):
    with pytest.raises(evalbot.UsageError, match="no eval matches") as raised:
        evalbot.run(KEY, folder=shop.write({".env": f"SHOP_TOKEN={KEY}"}).root)
    assert KEY not in str(raised.value)
