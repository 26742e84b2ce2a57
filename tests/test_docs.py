"""The manual's examples are valid, its commands exist, and its links lead somewhere."""

import re
import shlex

import pytest

from evalbot.cli import evalbot
from evalbot.spec.decisions import AnswersFile
from evalbot.spec.document import Document
from evalbot.spec.evals import EvalFile
from evalbot.spec.settings import Settings
from evalbot.spec.validation import validate
from evalbot.spec.workflow import WorkflowFile
from tests.support.needs import PROJECT

PAGES = [PROJECT / "README.md", *sorted((PROJECT / "docs").glob("*.md"))]
MODELS = {
    "evalbot.yaml": Settings,
    "workflows": WorkflowFile,
    "evals": EvalFile,
    "evals/decisions.yaml": AnswersFile,
}

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


def files_in(page):
    """A YAML example names its file in its first line."""
    return [(text.split("\n")[0].removeprefix("# "), text) for text in blocks(page, "yaml")]


@each_page
def test_yaml_examples_are_valid(page):
    for name, text in files_in(page):
        if name.startswith(".github/"):
            assert Document(name, text).parse()[1] == []
        else:
            validate(Document(name, text), MODELS.get(name) or MODELS[name.split("/")[0]])


def test_the_examples_on_files_make_a_whole_project(repo):
    ran = repo.write(dict(files_in(PROJECT / "docs/files.md"))).evalbot("list", "--json")
    assert (ran.only["fit"], ran.json["warnings"]) == ("current", [])


@each_page
def test_commands_take_the_flags_shown(page):
    for line in "".join(blocks(page, "sh")).splitlines():
        program, *words = shlex.split(line, comments=True) or [""]
        if program.endswith("evalbot"):
            command = evalbot
            while hasattr(command, "commands"):
                words = words[2:] if words[0] == "-C" else words
                command = command.get_command(None, words.pop(0))
            command.make_parser(command.context_class(command)).parse_args(words)


@each_page
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", path.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]
