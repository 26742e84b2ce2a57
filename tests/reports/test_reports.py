import os
import pty
import subprocess

from tests.support.projects import one_step, returning

SHAPE = {
    "report": "schema id base head gate sandbox steps evals weakened uncovered warnings fixes "
    "totals",
    "eval": "id case workflow step state fit missing outcome reason verdict blocks output samples "
    "checks calls usage",
    "check": "name outcome expected actual message",
    "call": "tool args answer source",
    "usage": "turns input_tokens output_tokens cost_usd seconds",
    "step": "workflow step change because",
    "totals": "passed failed error skipped cost_usd",
}


def test_the_json_report_has_the_published_shape(repo):
    ran = repo.evalbot("demo", "--json")
    report, result = ran.json, ran.evals["large-refund"]
    parts = report, result, result["checks"][0], result["calls"][0], result["usage"]
    for keys, part in zip(
        SHAPE.values(), (*parts, report["steps"][0], report["totals"]), strict=True
    ):
        assert set(keys.split()) <= part.keys()
    assert (report["schema"], report["id"][:4], report["sandbox"]) == (1, "evr_", "local")
    assert result["samples"] == {
        "head": {"passed": 0, "taken": 1},
        "base": {"passed": 1, "taken": 1},
    }


def test_a_large_value_is_shown_as_a_diff(repo):
    rows = [{"id": n, "name": f"item {n}"} for n in range(30)]
    actual = [{"name": "changed" if n == 20 else f"item {n}", "id": n} for n in range(30)]
    shown = one_step(repo, returning(actual), [{"equals": rows}]).evalbot("run").out
    assert '-     "name": "item 20"\n' in shown
    assert '+     "name": "changed"\n' in shown
    assert "item 3" not in shown
    assert "evals/w/e.yaml:4" in shown


def test_a_terminal_gets_a_progress_bar_and_colour(repo):
    one_step(repo, returning(1), [{"equals": 1}])
    ours, theirs = pty.openpty()
    process = repo.spawn("run", stdout=theirs, stderr=theirs, env={"TERM": "xterm"})
    os.close(theirs)
    shown = subprocess.run(["cat"], stdin=ours, capture_output=True).stdout.decode()
    os.close(ours)
    assert process.wait() == 0
    assert "Replaying" in shown
    assert "\x1b[32m" in shown


def test_an_unknown_price_is_never_shown_as_zero(repo, model):
    config = {"models": {"default": {"model": "mine", "base_url": model.url}}}
    one_step(repo, {"kind": "llm", "prompt": "a"}, [{"contains": "ok"}], config=config)
    assert "Estimated cost: unknown" in repo.evalbot("run", "--dry-run").out
    assert "Cost: unknown" in repo.evalbot("run", "--markdown", "comment.md").out
    assert "only the token budget holds" in repo.read("comment.md")


def test_a_dry_run_estimates_and_sends_nothing(repo, model):
    step = {"kind": "llm", "prompt": "{{ trigger.text }}"}
    one_step(repo, step, [{"judge": "Good"}], server=model, trigger={"text": "word " * 4000})
    ran = repo.run("--dry-run", "--repeat", 3)
    estimate = ran.json["estimate"]
    assert (ran.code, ran.json["gate"], ran.only["outcome"], model.requests) == (0, None, None, [])
    assert (estimate["replays"], estimate["model_calls"]) == (3, 6)
    assert 12_000 < estimate["tokens"] < 30_000
    assert estimate["cost_usd"] > 0.012
    assert not (repo.root / ".evalbot").exists()
