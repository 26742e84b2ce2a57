"""Selection by what earlier replays touched."""

import pytest

from benchmarks.selection import play_changes
from benchmarks.shop_apps import ALL, CHANGES, OUTPUTS, shop
from evalbot.loading import load_with_problems
from evalbot.plan.own_code.dependencies import dependencies_of, state_of
from evalbot.repo.repository import Repository
from evalbot.results.footprint import Footprint
from tests.support.apps import App, given
from tests.support.model_server import ModelServer, UseTools

ASKING = '''
    import json, os, urllib.request
    import lookup

    def refund(order):
        """Pays an order back."""
        return lookup.total(order)

    def other():
        return "unrelated"

    def run():
        tool = {"type": "function", "function": {"name": "refund", "description": refund.__doc__}}
        body = {"model": "m", "messages": [{"role": "user", "content": "Hi"}], "tools": [tool]}
        url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
        reply = json.load(urllib.request.urlopen(url, json.dumps(body).encode()))
        if reply["choices"][0]["message"].get("tool_calls"):
            return "called"
        return "answered"
'''
LOOKUP = "def total(order):\n    return open('data/orders.json').read()\n"


@pytest.fixture
def local(repo):
    return App(repo, "local")


def observed(app, *evals):
    """Commits the app, with the footprints of a run."""
    app.outputs(*evals)
    app.repo.commit()
    return app.repo


def selected(repo, *flags):
    return set(repo.check("--dry-run", *flags).evals)


def undo(repo):
    repo.git("checkout", ".")
    repo.git("clean", "-fd")


@pytest.mark.parametrize(("language", "mode"), [("python", "docker"), ("javascript", "local")])
def test_a_change_selects_the_evals_whose_footprints_it_touches(repo, language, mode):
    app = App(repo, mode)
    repo.commit(shop(language, {"sandbox": app.settings["sandbox"], "concurrency": 1}, watch=[]))
    assert repo.run(env=app.env).code == 0
    found, wanted = {}, {}
    for name, change in CHANGES[language].items():
        change.apply(repo)
        assert repo.git("status", "--short"), name
        found[name] = selected(repo)
        wanted[name] = set(OUTPUTS[language] if change.selects == ALL else change.selects.split())
        undo(repo)
    assert found == wanted


@pytest.mark.parametrize("seed", range(2))
def test_footprints_give_the_verdicts_of_replaying_everything(seed, tmp_path):
    assert play_changes(seed, tmp_path).differences == []


def test_a_change_to_one_of_twenty_functions_replays_one_eval(local):
    functions = "".join(f"def f{n}():\n    return {n}\n\n" for n in range(20))
    local.python(functions + "def run(n):\n    return globals()[f'f{n}']()\n")
    repo = observed(local, *({"inputs": {"n": n}, "expect": [{"equals": n}]} for n in range(20)))
    repo.replace("app.py", "return 7\n", "return -7\n")
    ran = repo.check("--no-fix", env=local.env)
    assert (ran.code, ran.only["id"], ran.only["verdict"]) == (1, "w/07", "regression")


def test_what_no_eval_runs_is_uncovered_and_what_is_no_code_is_no_change(local):
    repo = observed(local.python("def run():\n    return 1\n\ndef other():\n    return 2\n"))
    repo.write({"README.md": "New."}).replace("app.py", "return 1", "return 1  # One.")
    report = repo.check().json
    assert (report["steps"], report["evals"], report["uncovered"]) == ([], [], [])
    report = repo.replace("app.py", "return 2", "return 3").check().json
    assert ([step["because"] for step in report["steps"]], report["evals"]) == ([["app.py"]], [])
    assert ["`app.py:5`" in step["why"] for step in report["uncovered"]] == [True]


def test_without_a_footprint_a_replay_finds_the_file_that_watch_leaves_out(local):
    local.python("def run():\n    return open('prompt.txt').read()\n", watch=[])
    local.write({"expect": [{"equals": "Hello"}]})
    local.repo.commit({"prompt.txt": "Hello"})
    local.repo.write({"prompt.txt": "Go away", "README.md": "New."})
    ran = local.repo.check("--no-fix", "--no-cache", env=local.env)
    assert ran.only["verdict"] == "regression"
    assert [step["because"] for step in ran.json["steps"]] == [["prompt.txt"]]
    assert not list(local.repo.root.glob(".evalbot/footprints/*"))


def test_watch_adds_to_a_footprint(local):
    local.repo.write({"a.txt": "a", "b.txt": "b"})
    repo = observed(local.python("def run():\n    return 1\n", watch=["a.txt"]))
    assert selected(repo.write({"b.txt": "other"})) == set()
    assert selected(repo.write({"a.txt": "other"})) == {"00"}


def test_a_footprint_holds_until_something_in_it_changes(local):
    repo = observed(local.python("def run():\n    return 1\n\ndef other():\n    return 2\n"))
    repo.replace("app.py", "return 2", "return open('a.txt').read()").commit({"a.txt": "a"})
    assert selected(repo.write({"a.txt": "b"})) == set()
    assert selected(repo, "--no-cache") == {"00"}
    repo.replace("app.py", "return 1", "return other()").commit()
    assert selected(repo.write({"a.txt": "c"})) == {"00"}


@pytest.mark.parametrize("damage", [b"", b"\x1f\x8b broken", b"[]"])
def test_a_damaged_footprint_is_none(local, damage):
    repo = observed(local.python("def run():\n    return 1\n"))
    [file] = repo.root.glob(".evalbot/footprints/*.gz")
    file.write_bytes(damage)
    assert selected(repo.write({"README.md": "New."})) == {"00"}


@pytest.mark.parametrize(
    ("step", "file"),
    [
        ({"kind": "command", "run": "cat a.txt"}, "a.txt"),
        ({"kind": "command", "run": "python3 quiet.py < a.txt"}, "a.txt"),
        ({"kind": "command", "run": "python3 -I app.py"}, "a.txt"),
        ({"kind": "python", "call": "app:child"}, "a.txt"),
        ({"kind": "python", "call": "app:compiled"}, "a.txt"),
        ({"kind": "javascript", "call": "app.cjs#child"}, "a.txt"),
    ],
)
def test_what_runs_unobserved_may_depend_on_any_file(local, step, file):
    source = """
        import ctypes, subprocess
        def child():
            return subprocess.check_output(["cat", "a.txt"], text=True)
        def compiled():
            return ctypes.CDLL(ctypes.util.find_library("c")).open(b"a.txt", 0) > 0
        import ctypes.util
    """
    script = "exports.child = () => `${require('child_process').execSync('cat a.txt')}`"
    local.repo.write({"app.py": source, "quiet.py": "", "app.cjs": script, "a.txt": "a"})
    repo = observed(local.step(**step, watch=[]))
    assert selected(repo.write({file: "b"})) == {"00"}


@pytest.mark.parametrize("line", ["python3 app.py --fast", "node app.cjs"])
def test_a_command_that_starts_python_or_node_is_observed(local, line):
    python = "import sys\nif '\"a\"' in sys.stdin.read():\n    print('yes')\nelse:\n    print('no')"
    script = """
        if (require("fs").readFileSync(0, "utf8").includes('"a"')) {
          console.log('yes');
        } else {
          console.log('no');
        }
    """
    local.repo.write({"app.py": python, "app.cjs": script})
    repo = observed(local.command(line), *given("x", "a", "b"))
    assert selected(repo.replace("app.py", "no", "nay").replace("app.cjs", "'no", "'nay")) == {"01"}


def test_a_tool_that_was_offered_is_within_reach_and_paths_add_up(local):
    local.repo.write({"lookup.py": LOOKUP, "data/orders.json": "{}"})
    with ModelServer(lambda request: "Hello", validate=False) as server:
        repo = observed(local.python(ASKING).uses(server))

        def selects(file, old, new):
            found = selected(repo.replace(file, old, new))
            undo(repo)
            return bool(found)

        assert selects("app.py", "Pays an order back.", "Pays.")
        assert selects("app.py", "lookup.total(order)", "1 / 0")
        assert selects("lookup.py", ".read()", ".readline()")
        assert selects("data/orders.json", "{}", "[]")
        assert not selects("app.py", '"unrelated"', '"other"')
        assert not selects("app.py", '"called"', '"used"')
        server.respond = lambda request: UseTools(("refund", {"order": "7"}))
        for reply in repo.root.glob(".evalbot/cache/*.json"):
            reply.unlink()
        assert local.output() == "called"
        assert selects("app.py", '"called"', '"used"')
        assert selects("app.py", '"answered"', '"said"')


@pytest.mark.parametrize(
    ("file", "source"),
    [
        ("a.py", "class T(Tool):\n  name = 'pay'\n  def _run(self):\n    helper()\n"),
        ("a.py", "from a import pay, other\ndef pay():\n  helper()\n"),
        ("a.py", "def go():\n  helper()\nTOOLS = {'pay': go}\n"),
        ("a.py", "@tool(name_override='pay')\ndef go():\n  helper()\n"),
        ("a.py", "def go(name):\n  if name == 'pay':\n    helper()\n"),
        ("a.js", "ask({ tools: { pay: tool({ execute: () => { lib.helper(); } }) } });\n"),
    ],
)
def test_an_offered_tool_is_found_however_it_is_declared(repo, file, source):
    python = "def helper():\n  work()\ndef other():\n  rest()\n"
    script = "exports.helper = () => {\n work();\n};\nexports.other = () => {\n rest();\n};\n"
    repo.commit({file: source + (python if file == "a.py" else script)})
    with Repository(repo.root) as repository:
        app = state_of(load_with_problems(repository.working_tree())).app
    footprint = Footprint(import_lines={file: frozenset()}, offered=frozenset({"pay"}))
    addresses = {dependency.address for dependency in dependencies_of(footprint, [], app)}
    assert ("/helper.1" in addresses, "/other.1" in addresses) == (True, False)


def test_shards_with_different_footprints_merge(local, tmp_path):
    local.python("def run(file):\n    return open(file).read()\n", watch=[])
    local.repo.write({f"{n}.txt": "a" for n in range(6)})
    repo = observed(local, *({"inputs": {"file": f"{n}.txt"}} for n in range(6)))
    repo.commit({"3.txt": None})
    for index, flags in ((1, []), (2, ["--no-cache"])):
        ran = repo.evalbot(
            "check",
            "--base",
            "HEAD~",
            "--json",
            "--no-fix",
            "--shard",
            f"{index}/2",
            *flags,
            env=local.env,
        )
        (tmp_path / f"{index}.json").write_text(ran.out)
    merged = repo.evalbot("merge", "--json", tmp_path / "1.json", tmp_path / "2.json")
    assert (merged.code, merged.evals["03"]["verdict"]) == (1, "regression")
    assert [step["because"] for step in merged.json["steps"]] == [["3.txt"]]
    assert len(merged.evals) < 6
