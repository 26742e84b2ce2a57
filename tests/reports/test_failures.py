"""What the comment gives a reviewer to act on."""

from evalbot.report.markdown import comment
from evalbot.results import CheckResult, EvalResult, Report
from tests.support.projects import one_step, returning


def comment_on(*results):
    common = {"workflow": "w", "step": "s", "file": "e.yaml"}
    evals = [EvalResult(**common | result) for result in results]
    return comment(Report(command="check", gate="failed", evals=evals))


def test_one_traceback_is_shown_once():
    def crash(name, error, **more):
        check = CheckResult(name="the step succeeds", outcome="failed", message=error)
        failure = {"outcome": "failed", "verdict": "regression", "blocks": True, "checks": [check]}
        return {"id": name, "logs": f"Traceback of {error}"} | failure | more

    cases = [crash("w/rows", "Oops", case=str(number)) for number in range(5)]
    text = comment_on(crash("w/a", "Key"), crash("w/b", "Key"), crash("w/c", "Type"), *cases)
    assert [text.count(f"Traceback of {error}") for error in ("Key", "Type", "Oops")] == [1, 1, 1]
    assert "The same error ends `w/b`." in text


def test_a_builds_log_is_a_block():
    reason = "`sandbox.setup` failed. Its log ends:\n$ pip install x\nERROR: no x"
    text = comment_on({"id": "w/a", "outcome": "error", "reason": reason})
    assert "Its log ends:\n\n```\n$ pip install x\nERROR: no x\n```" in text


def test_what_was_fixed_comes_before_what_was_failing_already():
    text = comment_on(
        {"id": "w/old", "outcome": "failed", "verdict": "already_failing"},
        {"id": "w/mended", "outcome": "passed", "verdict": "fixed"},
        {"id": "w/broken", "outcome": "failed", "verdict": "regression", "blocks": True},
    )
    assert text.index("w/broken") < text.index("w/mended") < text.index("w/old")


def test_a_rubric_is_shown_as_the_judge_read_it(repo, model):
    model.respond = '{"pass": false}'
    expect = [{"judge": "Names {{ trigger.city }}", "name": "city"}]
    one_step(repo, returning("Rome"), expect, server=model, trigger={"city": "Oslo"})
    repo.run("--markdown", "comment.md")
    assert '- expected: meets "Names Oslo"' in repo.read("comment.md")
    assert 'trigger: {"city": "Oslo"}' in repo.read("comment.md")
