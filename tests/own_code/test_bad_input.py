"""Each gives a clear result for its eval, and the rest of the run goes on."""

import socket

import pytest

from tests.support.apps import given

PYTHON = """
    import os, signal, sys, time
    def run(do):
        if do == "throw": {}["key"]
        if do == "set": return {1}
        if do == "nan": return float("nan")
        if do == "huge": return "x" * 11 * 2**20
        if do == "exit": os._exit(4)
        if do == "hang": signal.signal(signal.SIGTERM, signal.SIG_IGN); time.sleep(100)
        if do == "fork" and not os.fork(): return "from the child"
        if do == "fork": os.wait()
        if do == "chatter": print("x" * 5 * 2**20)
        while do == "flood": print("x" * 10000)
        return "fine"
"""
JAVASCRIPT = """
    import { spawn } from "node:child_process";
    export async function run({ do: what }) {
      if (what === "throw") ({}).key.deeper;
      if (what === "set") return new Set([1]);
      if (what === "nan") return NaN;
      if (what === "huge") return "x".repeat(11 * 2 ** 20);
      if (what === "exit") process.exit(4);
      while (what === "hang");
      if (what === "fork") spawn("sleep", ["100"], { stdio: "inherit" });
      if (what === "chatter") console.log("x".repeat(5 * 2 ** 20));
      while (what === "flood") console.log("x".repeat(10000));
      return "fine";
    }
"""
FAILURES = {
    "throw": "Error: ",
    "set": "the result is not JSON",
    "nan": "the result is not JSON",
    "huge": "over 10 MiB",
    "exit": "exited with status 4",
}


def write(app, language, **step):
    return (
        app.python(PYTHON, **step) if language == "python" else app.javascript(JAVASCRIPT, **step)
    )


@pytest.mark.parametrize("language", ["python", "javascript"])
def test_a_misbehaving_function_fails_its_own_eval(app, language):
    results = write(app, language).results(*given("do", *FAILURES, "fork", "chatter"))
    for result, message in zip(results, FAILURES.values(), strict=False):
        assert (result["outcome"], message in result["reason"]) == ("failed", True), result
    assert results[0]["reason"].endswith(("(app.py:3)", "(app.mjs:3)"))
    assert [result["output"] for result in results[-2:]] == ["fine", "fine"]


@pytest.mark.parametrize("language", ["python", "javascript"])
def test_a_function_that_hangs_or_floods_times_out(app, language):
    results = write(app, language, timeout=0.3).results(*given("do", "hang", "flood", "nothing"))
    assert [result["reason"] for result in results] == [*["it timed out after 0.3 s"] * 2, None]


def test_a_command_that_hangs_or_floods(app):
    hangs, floods, fine = app.command('eval "$(cut -d\\" -f4)"', timeout=1).results(
        *given("do", "sleep 100 & sleep 100", "yes", "echo fine")
    )
    assert hangs["reason"] == "it timed out after 1 s"
    assert (floods["outcome"], "over 10 MiB" in floods["reason"]) == ("failed", True)
    assert fine["output"]["text"] == "fine"


def test_forking_without_end_meets_the_containers_limit(contained):
    source = """
        import os, time
        def run(forks):
            while forks:
                if not os.fork(): time.sleep(100)
            return sum(name.isdigit() for name in os.listdir("/proc"))
    """
    before, forked, after = contained.python(source).results(*given("forks", False, True, False))
    assert (forked["outcome"], "BlockingIOError" in forked["reason"]) == ("failed", True)
    assert after["output"] == before["output"]


def test_an_import_that_hangs_is_waited_for_once(local, monkeypatch, tmp_path):
    monkeypatch.setattr("evalbot.steps.app.IMPORT_SECONDS", 1)
    local.settings["sandbox"]["timeout"] = 1
    source = (
        f"import time\nprint(1, file=open('{tmp_path}/tries', 'a'))\ntime.sleep(100)\nrun = int"
    )
    results = local.python(source).results({}, {}, {})
    assert all("importing it took over 1 s" in result["reason"] for result in results)
    assert (tmp_path / "tries").read_text() == "1\n"


@pytest.mark.parametrize(
    ("source", "outcome", "message"),
    [
        ("import left_pad\nrun = int", "error", "`left_pad`, which is not installed"),
        ("def run(): import left_pad", "error", "`sandbox.setup`"),
        ("import shop.gone\nrun = int", "failed", "No module named 'shop.gone' (app.py:1)"),
        ("from shop import gone\nrun = int", "failed", "cannot import name 'gone'"),
        (
            "import shop.broken\nrun = int",
            "failed",
            "SyntaxError: invalid syntax (shop/broken.py:2)",
        ),
        ("import sys\nsys.exit('no config')\nrun = int", "failed", "SystemExit: no config"),
        ("import os\nos._exit(5)\nrun = int", "failed", "exited with status 5"),
        ("run = 1\ndel run", "failed", "`app` has no function `run`"),
        ("def run(question): pass", "failed", "missing 1 required positional argument"),
    ],
)
def test_python_that_cannot_be_loaded(local, source, outcome, message):
    local.repo.write({"shop/__init__.py": "", "shop/broken.py": "a = 1\nb = = 2"})
    assert message in local.python(source).ends(outcome)


@pytest.mark.parametrize(
    ("source", "outcome", "message"),
    [
        ("import 'left-pad'", "error", "`left-pad`, which is not installed"),
        ("import './needs.cjs'", "error", "`sandbox.setup`"),
        ("import './gone.mjs'", "failed", "Cannot find module 'gone.mjs'"),
        ("export const = 1", "failed", "SyntaxError"),
        ("export const walk = () => 1", "failed", "`app.mjs` exports no function `run`"),
        ("export const run = () => new Promise(() => {})", "failed", "nothing can settle"),
    ],
)
def test_javascript_that_cannot_be_loaded(local, source, outcome, message):
    local.repo.write({"needs.cjs": "require('left-pad')"})
    assert message in local.javascript(source).ends(outcome)


@pytest.mark.parametrize("language", ["python", "javascript"])
def test_the_network_is_out_of_reach(app, language):
    if language == "python":
        app.python("""
            import socket, urllib.request
            def run(port, url=None):
                if url:
                    urllib.request.urlopen(url)
                socket.create_connection(("127.0.0.1", port))
        """)
    else:
        app.javascript("""
            import { once } from "node:events";
            import net from "node:net";
            export const run = ({ port, url }) =>
              url ? fetch(url) : once(net.connect(port, "127.0.0.1"), "connect");
        """)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        bare = {"port": (port := listener.getsockname()[1])}
        evals = {"inputs": bare}, {"inputs": bare | {"url": f"http://127.0.0.1:{port}/"}}
        connection, request = app.results(*evals)
        assert (connection["outcome"], request["outcome"]) == ("failed", "error")
        assert "has no network" in connection["reason"]
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_the_environment_holds_no_secret(app, model):
    app.uses(model, api_key_env="OPENAI_API_KEY")
    # Too short to be masked, so that only their absence can keep them out of the report.
    app.env |= {"OPENAI_API_KEY": "k3y!", "ANTHROPIC_API_KEY": "k3y!", "GITHUB_TOKEN": "k3y!"}
    text = app.command("env").output()["text"]
    assert "k3y!" not in app.ran.text
    env = dict(line.split("=", 1) for line in text.splitlines())
    assert env["OPENAI_API_KEY"]
    assert env["OPENAI_BASE_URL"] == env["OPENAI_API_BASE"] == env["ANTHROPIC_BASE_URL"] + "/v1"
    assert env["ANTHROPIC_API_URL"] == env["ANTHROPIC_BASE_URL"]
