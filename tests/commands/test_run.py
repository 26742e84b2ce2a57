import signal
import stat
import subprocess
import sys
import time

import pytest

from tests.support.model_server import Fail, Say
from tests.support.needs import docker_image
from tests.support.projects import one_step, returning
from tests.support.repos import settings


@pytest.fixture
def project(repo):
    def spec(step, **more):
        return {"step": step, "expect": [{"equals": 1}], **more}

    return repo.write(
        {
            "evalbot.yaml": settings(),
            "workflows/w.yaml": {
                "steps": {"s": returning(1), "t": returning(1), "u": returning(2)}
            },
            "workflows/x.yaml": {"steps": {"s": returning(1)}},
            "evals/w/a1.yaml": spec("s", tags=["smoke"]),
            "evals/w/deep/a2.yaml": spec("t"),
            "evals/w/off.yaml": spec("s", enabled=False),
            "evals/w/draft.yaml": spec("s", draft=True, expect=[{"equals": 2}]),
            "evals/x/b.yaml": spec("s", tags=["smoke"]),
            "evals/x/orphan.yaml": spec("gone"),
        }
    )


@pytest.mark.parametrize(
    ("selectors", "replayed", "code"),
    [
        ([], ["a1", "a2", "b"], 0),
        (["w"], ["a1", "a2"], 0),
        (["w/a1", "x/b", "w/a1"], ["a1", "b"], 0),
        (["*/a?"], ["a1", "a2"], 0),
        (["w:t"], ["a2"], 0),
        (["tag:smoke"], ["a1", "b"], 0),
        (["./evals/w/deep/a2.yaml"], ["a2"], 0),
        (["evals/x/"], ["b"], 0),
        (["workflows/x.yaml"], ["b"], 0),
        (["w/draft"], ["draft"], 0),
        (["w/off"], [], 3),
        (["x/orphan"], [], 3),
        (["w:u"], [], 3),
    ],
)
def test_selectors(project, selectors, replayed, code):
    ran = project.run(*selectors)
    assert [name for name, e in ran.evals.items() if e["outcome"] != "skipped"] == replayed
    assert ran.code == code


def test_a_selector_that_matches_nothing_is_refused(project):
    ran = project.evalbot("run", "w/a1", "tag:smok")
    assert (ran.code, ran.out) == (2, "")
    assert "did you mean `tag:smoke`?" in ran.err


def test_a_repository_without_evals_is_no_pass(repo):
    ran = repo.evalbot("run")
    assert (ran.code, "Nothing was tested" in ran.out) == (3, True)


def test_commands_work_from_a_folder_below_the_root(project):
    assert (
        project.evalbot("-C", project.root / "evals/w", "run", "a1.yaml", "--json").only["id"]
        == "w/a1"
    )


def test_ref_reads_a_commit_and_not_the_working_tree(project):
    sha = project.commit()
    ran = project.write({"workflows/x.yaml": "broken: ["}).run("x", "--ref", "main")
    assert (ran.code, ran.json["head"]) == (0, sha)


@pytest.mark.parametrize(
    "arguments",
    [["check"], ["check", "--base", "nope"], ["check", "--base=--help"], ["run", "--repeat", "0"]],
)
def test_wrong_usage_exits_2(project, arguments):
    project.commit()
    assert project.evalbot(*arguments).code == 2


def test_the_cache_is_private_and_ignored_by_git(repo, model):
    one_step(repo, {"kind": "llm", "prompt": "a"}, [{"contains": "ok"}], server=model).commit()
    assert [repo.run().code, repo.run().code, repo.run("--no-cache").code] == [0, 0, 0]
    assert (len(model.requests), repo.git("status", "--porcelain")) == (2, "")
    files = [path for path in (repo.root / ".evalbot").rglob("*") if path.is_file()]
    assert {stat.S_IMODE(path.stat().st_mode) for path in files} == {0o600}


def many_evals(repo, model, count, **config):
    step = {"kind": "llm", "prompt": "{{ trigger.n }}"}
    one_step(repo, step, [{"contains": "ok"}], server=model, config=config, trigger={"n": -1})
    specs = (
        {"step": "s", "trigger": {"n": n}, "expect": [{"contains": "ok"}]} for n in range(count - 1)
    )
    return repo.write({f"evals/w/e{n}.yaml": spec for n, spec in enumerate(specs)})


def test_a_rejected_key_stops_the_run_with_one_message(repo, model):
    model.respond = Fail(401, {"error": {"message": "Incorrect API key"}})
    ran = many_evals(repo, model, 60, concurrency=4).evalbot("run")
    assert (ran.code, ran.out.count("Incorrect API key")) == (3, 1)
    assert len(model.requests) <= 4


def test_the_runs_budget_holds(repo, model):
    model.respond = Say("ok", usage=(70, 30))
    ran = many_evals(repo, model, 40, budget={"per_run_tokens": 1000}).run()
    assert (ran.code, ran.json["totals"]["failed"]) == (3, 0)
    assert 1 <= len(model.requests) == ran.json["totals"]["passed"] <= 10


def test_a_run_of_llm_steps_imports_no_heavy_library(repo, model):
    one_step(repo, {"kind": "llm", "prompt": "a"}, [{"contains": "ok"}], server=model)
    command = [sys.executable, "-X", "importtime", "-m", "evalbot", "run", "--json"]
    done = subprocess.run(command, cwd=repo.root, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "wreq" in imported
    assert not imported & {"docker", "git", "github", "rich", "jsonschema", "genai_prices"}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_no_container_outlives_an_interrupted_run(repo, model, number):
    def containers():
        listing = ["docker", "ps", "-aq", "--filter", "label=evalbot.sandbox"]
        ids = subprocess.check_output(listing, text=True).split()
        inspect = ["docker", "inspect", "-f", "{{.HostConfig.Memory}}", *ids]
        return subprocess.run(inspect, capture_output=True, text=True).stdout.count(
            str(memory << 20)
        )

    # Tells this run's container from those of other tests.
    memory = 300 + number
    sandbox = {"mode": "docker", "image": docker_image(), "memory": f"{memory}m"}
    step = {"kind": "python", "code": "models.generate('started')\nwhile True: pass"}
    process = one_step(
        repo, step, [{"equals": 1}], server=model, config={"sandbox": sandbox}
    ).spawn("run")
    model.wait_for_requests(1)
    assert containers() == 1
    process.send_signal(number)
    time.sleep(0.05)
    process.send_signal(number)
    assert (process.wait(30), containers()) in ((128 + number, 0), (-number, 0))
