import json
import signal
import subprocess
import threading

from tests.support.projects import one_step

CUT = "error", "the run was interrupted"


def write(repo, model, words, prompt="{{ inputs.word }}", **keys):
    cases = [{"case_id": word, "inputs": {"word": word}, "expected": word} for word in words]
    step, checks = {"kind": "llm", "prompt": prompt}, [{"equals": {"$from": "expected"}}]
    config = {"concurrency": 1}
    return one_step(repo, step, checks, server=model, config=config, cases=cases, **keys)


def interrupted(repo, model, *arguments, answer=lambda prompt: "ok"):
    """The report of a command that is stopped while the model thinks about `slow`."""
    reached, over = threading.Event(), threading.Event()

    def respond(request):
        if "slow" in request.prompt:
            reached.set()
            over.wait(60)
        return answer(request.prompt)

    model.respond = respond
    process = repo.spawn(*arguments, "--json", stdout=subprocess.PIPE)
    assert reached.wait(60)
    process.send_signal(signal.SIGINT)
    printed = process.communicate(timeout=30)[0]
    over.set()
    assert process.returncode == 130
    assert not list(repo.root.glob(".evalbot/runs/*"))
    return json.loads(printed)


def outcomes(report):
    return [(result["outcome"], result["reason"]) for result in report["evals"]]


def test_a_run_shows_what_it_had_finished(repo, model):
    report = interrupted(write(repo, model, ["ok", "wrong", "slow", "never"]), model, "run")
    assert outcomes(report) == [("passed", None), ("failed", None), CUT, CUT]
    assert report["totals"]["tokens"] > 0


def test_a_run_that_had_finished_nothing_says_so(repo, model):
    report = interrupted(write(repo, model, ["slow", "never"]), model, "run")
    assert (outcomes(report), report["gate"]) == ([CUT, CUT], "error")


def test_a_grid_is_called_incomplete(repo, model, tmp_path):
    comment = tmp_path / "grid.md"
    write(repo, model, ["slow", "never"])
    interrupted(repo, model, "run", "--model", "other", "--markdown", comment)
    assert "Incomplete: 4 of 4 results are errors" in comment.read_text()


def test_a_grid_shows_each_column(repo, model, tmp_path):
    write(repo, model, ["ok", "slow"])
    sheet, page = tmp_path / "grid.csv", tmp_path / "grid.html"
    report = interrupted(repo, model, "run", "--model", "other", "--csv", sheet, "--html", page)
    assert (outcomes(report), report["gate"]) == ([("passed", None), CUT], "error")
    assert [column["name"] for column in report["grid"]["columns"]] == ["as written", "other"]
    assert sheet.read_text().count('"passed"') == 2
    assert "as written" in page.read_text()


def test_a_check_shows_the_verdicts_that_it_had(repo, model):
    words = ["ok", "broken", "slow", "never"]
    write(repo, model, words).commit()
    write(repo, model, words, "Now {{ inputs.word }}")
    answer = {"broken": "broken"}
    report = interrupted(
        repo, model, "check", "--base", "HEAD", answer=lambda prompt: answer.get(prompt, "ok")
    )
    assert [result["verdict"] for result in report["evals"]] == ["passed", "regression", None, None]
    assert (outcomes(report)[2:], report["gate"]) == ([CUT, CUT], "failed")


def test_a_check_is_not_green_for_the_rows_that_it_got_through(repo, model):
    words, metrics = ["ok", "slow"], {"pass_rate": {"min": 0.5}}
    write(repo, model, words, metrics=metrics).commit()
    write(repo, model, words, "Now {{ inputs.word }}", metrics=metrics)
    report = interrupted(repo, model, "check", "--base", "HEAD")
    assert (outcomes(report), report["gate"]) == ([("passed", None), CUT], "error")
