"""Each page's commands run in order, in the repository that it names, against the fake model."""

import json
import os
import shlex
import shutil
import subprocess
import sys

import openpyxl
import pytest

from tests.support.manual import PAGES, blocks, commands_in, files_in, name_of
from tests.support.model_server import UseTools
from tests.support.needs import PROJECT
from tests.support.projects import is_judge

CAPITALS = {"Norway": "Oslo", "Peru": "Lima", "Sweden": "Stockholm"}


def respond(request):
    if is_judge(request):
        return '{"pass": true}'
    if request.prompt.endswith("name, description and expect."):
        return "name: charged-twice\nexpect: [{path: data.priority, equals: high}]"
    if request.prompt in CAPITALS:
        return json.dumps({"city": CAPITALS[request.prompt]})
    if "Which team" in request.prompt:
        return '{"team": "billing"}'
    if request.tools and not request.tool_answers:
        return UseTools((request.tools[0], {"channel": "#on-call", "text": "Charged twice"}))
    category, priority = ("shipping", "low") if "parcel" in request.prompt else ("billing", "high")
    return json.dumps({"reason": "As it says", "category": category, "priority": priority})


def example(name):
    def prepare(repo, page):
        unwanted = shutil.ignore_patterns(".evalbot")
        shutil.copytree(PROJECT / "examples" / name, repo.root, dirs_exist_ok=True, ignore=unwanted)

    return prepare


def an_app(repo, page):
    code = """
        from openai import OpenAI

        def answer(question: str):
            if question.startswith("Why"):
                return OpenAI().responses.create(model="small", input=question).output_text
            return question.upper()
        """
    repo.write({"shop/agent.py": code})


def demo(repo, page):
    shutil.rmtree(repo.root / ".git")
    assert repo.evalbot("demo", "--keep", ".").code == 0


def capitals(repo, page):
    files = {name: text for name, text in files_in(page) if "geo" in text}
    files["evalbot.yaml"] += "models: {default: openai:gpt-6-luna}\n"
    step = {"kind": "llm", "prompt": "{{ inputs.country }}"}
    peru = {"step": "answer", "inputs": {"country": "Peru"}, "expect": [{"contains": "Lima"}]}
    repo.write(files | {"workflows/geo.yaml": {"steps": {"answer": step}}})
    repo.write({"more.csv": blocks(page, "csv")[0], "../try-this.yaml": peru})
    repo.write({"evals/geo/peru.yaml": peru | {"tags": ["quick"]}})
    book = openpyxl.Workbook()
    for row in (["Country", "Capital", "Checked by"], ["Peru", "Lima", "support"]):
        book.active.append(row)
    (repo.root / "data").mkdir()
    book.save(repo.root / "data/capitals.xlsx")


def traced(repo, page):
    example("support")(repo, page)
    said = {"role": "assistant", "parts": [{"type": "text", "content": '{"priority": "low"}'}]}
    attributes = {"gen_ai.operation.name": "chat", "gen_ai.output.messages": json.dumps([said])}
    span = {"traceId": "a" * 32, "spanId": "b" * 16, "name": "openai.chat"}
    span |= {"start_time": 1772355600 * 10**9, "end_time": 1772355601 * 10**9}
    repo.write({"traces.json": [span | {"attributes": attributes}]})


def n8n_export(repo, page):
    example("n8n")(repo, page)
    repo.write({name: text for name, text in files_in(page) if name.startswith("evals/")})


def promptfoo_config(repo, page):
    tests = [{"vars": {"country": "France"}, "assert": [{"type": "not-contains", "value": "Rome"}]}]
    config = {"prompts": ["Capital of {{country}}?"], "providers": ["openai:gpt-6-luna"]}
    repo.write({"promptfooconfig.yaml": config | {"tests": tests}})


# For each page: its repository, the commands that rightly exit with 1, and what has to be printed.
# The fake model sorts some of the tickets in `prompts` wrongly, and the demo's change is a bad one.
WALKS = {
    "README.md": (an_app, [], ["Proven fix", "1 passed", "Not fully tested"]),
    "examples/README.md": (example("support"), [], ["2 passed", "4 passed"]),
    "docs/comparing.md": (example("prompts"), ["run"], ["triage/tickets#login", "known_team"]),
    "docs/concepts.md": (demo, ["check"], ["1 regression"]),
    "docs/generating-evals.md": (
        traced,
        [],
        ["late-parcel.yaml", "Imported 1 run", "charged-twice.yaml", "2 of 2 mutants killed"],
    ),
    "docs/n8n.md": (n8n_export, [], ["Found 1 n8n workflow", "4 cases passed"]),
    "docs/promptfoo.md": (promptfoo_config, [], ["into 1 case", "1 case: 1 passed"]),
    "docs/red-checks.md": (
        demo,
        ["check", "fix", "update"],
        ["fixes 1 of 1, breaks 0", "4 open decisions"],
    ),
    "docs/reference/commands.md": (example("support"), [], ["2 passed", "4 passed"]),
    "docs/writing-evals.md": (capitals, [], ["2 passed", "1 passed"]),
    "docs/your-app.md": (an_app, [], ["Found a function", "1 passed"]),
}


def keep_on_loopback(repo, model):
    """Also before each command, since `init` may just have written the settings."""
    if (repo.root / "evalbot.yaml").exists():
        served = json.dumps({"model": "test", "base_url": model.url})
        text = repo.read("evalbot.yaml").replace("openai:gpt-6-luna", served)
        repo.write({"evalbot.yaml": text + "sandbox: {mode: local}\n" * ("sandbox:" not in text)})


# The tutorial has a test of its own.
WALKED = [page for page in PAGES if commands_in(page) and page.name != "tutorial.md"]


@pytest.mark.parametrize("page", WALKED, ids=name_of)
def test_a_pages_commands_work_in_order(page, repo, model):
    prepare, failing, wanted = WALKS[name_of(page)]
    model.respond = respond
    prepare(repo, page)
    keep_on_loopback(repo, model)
    repo.commit()
    transcript = ""
    for arguments in commands_in(page):
        keep_on_loopback(repo, model)
        ran = repo.evalbot(*arguments)
        transcript += ran.text
        assert ran.code == int(arguments[0] in failing), f"{shlex.join(arguments)}\n{ran.text}"
        if "--html" in arguments:
            assert "<html" in repo.read(arguments[arguments.index("--html") + 1])
    assert [text for text in wanted if text not in transcript] == [], transcript


def python(repo, *arguments):
    environ = {
        "PATH": os.environ["PATH"],
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "PYTEST_PLUGINS": "evalbot.pytest_plugin",
    }
    done = subprocess.run(
        [sys.executable, *arguments], cwd=repo.root, env=environ, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_examples_of_the_python_api_and_of_pytest_work(repo, model):
    model.respond = respond
    example("support")(repo, None)
    keep_on_loopback(repo, model)
    repo.commit()
    [program] = blocks(PROJECT / "docs/reference/commands.md", "python")
    assert "support/high-priority-pages passed" in python(repo, "-c", program)
    lines = "".join(blocks(PROJECT / "docs/ci.md", "sh")).splitlines()
    every, some = [shlex.split(line, comments=True) for line in lines if line.startswith("pytest")]
    assert "4 passed" in python(repo, "-m", *every)
    assert "2 passed" in python(repo, "-m", *some)
