"""`pytest --evalbot`, in a real pytest."""

import asyncio
import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from tests.support.repos import Ran, settings

PROJECT = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
XDIST = ("-p", "xdist.plugin", "-n", "2")
STEPS = {"say": {"kind": "llm", "prompt": "{{ trigger.text }}"}}


def run_pytest(folder, *arguments, env=None):
    """The plugin is named, since an installation may be older than its entry point."""
    plugin = PROJECT["entry-points"]["pytest11"]["evalbot"]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-p", plugin, "-rA", *arguments],
        cwd=folder,
        env=os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"} | (env or {}),
        capture_output=True,
        text=True,
    )
    return Ran(done.returncode, done.stdout, done.stderr)


def outcomes(ran):
    lines = [line.split() for line in ran.out.partition("short test summary")[2].splitlines()]
    return {words[1].partition("::")[2]: words[0] for words in lines if "::" in "".join(words[1:2])}


def saying(text, **keys):
    return {"step": "say", "trigger": {"text": text}, "expect": [{"contains": "good"}]} | keys


def write(repo, model, evals, **config):
    model.respond = lambda request: request.prompt
    files = {f"evals/w/{name}.yaml": spec for name, spec in evals.items()}
    files |= {"evalbot.yaml": settings(model, **config), "workflows/w.yaml": {"steps": STEPS}}
    files["pytest.ini"] = "[pytest]\ntestpaths = tests\n"
    return repo.write(files | {"tests/test_own.py": "def test_own(): pass"})


def asked(model):
    return sorted(request.prompt for request in model.requests)


@pytest.mark.parametrize("spread", [(), XDIST], ids=["alone", "xdist"])
def test_each_case_is_a_test_and_only_a_pass_passes(repo, model, spread):
    cases = [{"case_id": word, "trigger": {"text": word}} for word in ("good", "bad")]
    evals = {
        "cases": saying("", cases=cases),
        "stale": saying("", trigger={}),
        "orphan": saying("good", step="gone"),
        "erring": saying("good 2", expect=[{"python": "return 1 / 0"}]),
        "off": saying("off", enabled=False),
        "draft": saying("draft", draft=True),
    }
    write(repo, model, evals).write({"evals/w/workspace/test_theirs.py": "import absent"})
    ran = run_pytest(repo.root, "--evalbot", *spread)
    failing = dict.fromkeys(["w/cases[bad]", "w/stale", "w/orphan", "w/erring"], "FAILED")
    assert outcomes(ran) == {"test_own": "PASSED", "w/cases[good]": "PASSED"} | failing
    assert (ran.code, "2 skipped" in ran.out) == (1, True)
    assert '- expected: contains "good"' in ran.out
    assert '+ actual:   "bad"' in ran.out
    assert asked(model) == ["bad", "good", "good 2"]
    [stored] = repo.root.glob(".evalbot/runs/*.report.*.json")
    assert f"evalbot show {stored.suffixes[-2][1:]}" in ran.out


def test_evals_are_replayed_at_once(repo, model):
    write(repo, model, {name: saying(name) for name in "abc"})

    async def respond(request):
        async with asyncio.timeout(30):
            while len(model.requests) < 3:  # noqa: ASYNC110
                await asyncio.sleep(0.01)
        return "good"

    model.respond = respond
    assert "4 passed" in run_pytest(repo.root, "--evalbot").out


@pytest.mark.parametrize(
    ("arguments", "paid"),
    [
        (["-k", "beta"], ["good beta"]),
        (["-k", "beta", *XDIST], ["good beta"]),
        (["evals/w/alpha.yaml::w/alpha"], ["good alpha"]),
        (["-k", "test_own"], []),
        (["--collect-only"], []),
        (["--setup-only"], []),
    ],
)
def test_only_what_runs_is_paid_for(repo, model, arguments, paid):
    write(repo, model, {name: saying(f"good {name}") for name in ("alpha", "beta")})
    assert (run_pytest(repo.root, "--evalbot", *arguments).code, asked(model)) == (0, paid)


@pytest.mark.parametrize("spread", [(), XDIST], ids=["alone", "xdist"])
def test_x_stops_the_spending(repo, model, spread):
    evals = {"a": saying("good a"), "b": saying("bad")} | {n: saying(f"good {n}") for n in "cdef"}
    ran = run_pytest(write(repo, model, evals, concurrency=1).root, "--evalbot", "-x", *spread)
    assert (ran.code != 0, asked(model)) == (True, ["bad", "good a"])


def test_x_cancels_what_is_under_way(repo, model):
    write(repo, model, {"a": saying("bad"), "b": saying("slow", repeat=5)})
    ran = None

    async def respond(request):
        while request.prompt == "slow" and ran is None:  # noqa: ASYNC110
            await asyncio.sleep(0.01)
        return request.prompt

    model.respond = respond
    ran = run_pytest(repo.root, "--evalbot", "-x")
    assert (outcomes(ran)["w/a"], "Cost: " in ran.out) == ("FAILED", True)


def test_an_ignored_failure_is_expected(repo, model):
    write(repo, model, {"a": saying("bad")}).run()
    assert repo.evalbot("decide", "w/a", "ignore").code == 0
    ran = run_pytest(repo.root, "--evalbot")
    assert (ran.code, outcomes(ran)["w/a"]) == (0, "XFAIL")


def test_a_failure_shows_no_secret(repo, model):
    key = "a9Xk2-mQ7vLp0-Zr4Tn8w"
    write(repo, model, {"a": saying(f"it is {key}")}).write({".env": f"SHOP_TOKEN={key}"})
    ran = run_pytest(repo.root, "--evalbot")
    assert ('"it is ' in ran.text, key in ran.text) == (True, False)


def test_evals_are_found_from_below_and_in_a_folder_that_pytest_passes_over(repo, model):
    write(repo, model, {}).write({"workflows/build.yaml": {"steps": STEPS}})
    repo.write({"evals/build/a.yaml": saying("good")})
    assert outcomes(run_pytest(repo.root / "tests", "--evalbot"))["build/a"] == "PASSED"


@pytest.mark.parametrize(
    ("evals", "says"), [({"a": "step: [\n"}, "evals/w/a.yaml:"), ({}, "there is no eval")]
)
def test_invalid_files_and_no_evals_are_no_pass(repo, model, evals, says):
    ran = run_pytest(write(repo, model, evals).root, "--evalbot")
    assert (ran.code, says in ran.err) == (pytest.ExitCode.USAGE_ERROR, True)


def test_without_the_flag_nothing_is_collected_or_imported(repo, model):
    test = """
        import sys
        def test_own():
            ours = {name for name in sys.modules if name.startswith("evalbot")}
            assert ours == {"evalbot", "evalbot.pytest_plugin"}
    """
    write(repo, model, {"a": saying("bad")}).write({"tests/test_own.py": test})
    assert outcomes(run_pytest(repo.root, ".")) == {"test_own": "PASSED"}


@pytest.mark.parametrize("spread", [(), XDIST], ids=["alone", "xdist"])
def test_a_path_in_addopts_does_not_hide_the_evals(repo, model, spread):
    write(repo, model, {"a": saying("bad")}).write({"pytest.ini": "[pytest]\naddopts = tests"})
    ran = run_pytest(repo.root, "--evalbot", *spread)
    assert outcomes(ran) == {"test_own": "PASSED", "w/a": "FAILED"}


@pytest.mark.parametrize(
    ("keys", "addopts", "arguments", "code"),
    [
        ({"draft": True}, "", [], 4),
        ({"enabled": False}, "", XDIST, 4),
        ({}, "-k test_own", ["."], 4),
        ({}, "", ["tests"], 0),
        ({}, "", ["-k", "nothing"], 5),
    ],
)
def test_only_the_command_line_may_leave_no_eval(repo, model, keys, addopts, arguments, code):
    write(repo, model, {"a": saying("bad", **keys)})
    repo.write({"pytest.ini": f"[pytest]\naddopts = {addopts}"})
    ran = run_pytest(repo.root, "--evalbot", *arguments)
    assert (ran.code, "ERROR: evalbot" in ran.out, asked(model)) == (code, code == 4, [])


def test_what_x_leaves_unreplayed_is_skipped_and_no_pass(repo, model):
    hook = """
        import pytest
        def pytest_runtest_setup(item):
            if item.name == "w/b": pytest.skip()
    """
    evals = {"a": saying("good a"), "b": saying("bad"), "c": saying("good c")}
    write(repo, model, evals, concurrency=1).write({"conftest.py": hook})
    ran = run_pytest(repo.root, "--evalbot", "-x")
    assert (ran.code, "2 passed, 2 skipped" in ran.out) == (4, True)


def test_a_fixture_does_not_change_the_evals_environment(repo, model):
    conftest = """
        import os, pytest
        os.environ["SHOP_KEY"] = "made-up-1234"
        @pytest.fixture(autouse=True, scope="session")
        def no_key(): del os.environ["SHOP_KEY"]
    """
    served = {"model": "m", "base_url": model.url, "api_key_env": "SHOP_KEY"}
    write(repo, model, {"a": saying("good")})
    repo.write({"conftest.py": conftest, "evalbot.yaml": {"models": {"default": served}}})
    assert outcomes(run_pytest(repo.root, "--evalbot")) == {"test_own": "PASSED", "w/a": "PASSED"}


def test_a_datasets_metrics_are_a_test_and_its_failing_cases_are_expected(repo, model):
    cases = [{"case_id": text, "trigger": {"text": text}} for text in ("good", "bad")]
    bounds = {"met": 0.5, "missed": 0.6}
    evals = {n: saying("", cases=cases, metrics={"pass_rate": {"min": bounds[n]}}) for n in bounds}
    ran = run_pytest(write(repo, model, evals).root, "--evalbot", "evals")
    assert "1 failed, 3 passed, 2 xfailed" in ran.out
    assert "FAILED evals/w/missed.yaml::w/missed[metrics]" in ran.out
    assert "pass rate 50.0% · under its `min` of 0.6" in ran.out
