"""The manual's files are valid, and its links lead somewhere."""

import re

import pytest

from evalbot.documents.document import Document
from evalbot.spec.decisions import AnswersFile
from evalbot.spec.evals import EvalFile
from evalbot.spec.settings import Settings
from evalbot.spec.validation import validate
from evalbot.spec.workflow import WorkflowFile
from tests.support.manual import PAGES, files_in, name_of
from tests.support.needs import PROJECT

MODELS = {
    "evalbot.yaml": Settings,
    "workflows": WorkflowFile,
    "evals": EvalFile,
    "evals/decisions.yaml": AnswersFile,
}
EXAMPLES = [
    pytest.param(name, text, id=f"{name_of(page)}: {name}")
    for page in PAGES
    for name, text in files_in(page)
]
assert EXAMPLES


@pytest.mark.parametrize(("name", "text"), EXAMPLES)
def test_yaml_examples_are_valid(name, text):
    if name.startswith(".github/"):
        assert Document(name, text).parse()[1] == []
    else:
        validate(Document(name, text), MODELS.get(name) or MODELS[name.split("/")[0]])


def test_the_examples_on_files_make_a_whole_project(repo):
    ran = repo.write(dict(files_in(PROJECT / "docs/files.md"))).evalbot("list", "--json")
    assert (ran.only["fit"], ran.json["warnings"]) == ("current", [])


def test_the_readme_leads_to_every_page_and_example():
    for page in (PROJECT / "docs").glob("*.md"):
        assert f"](docs/{page.name}) |" in (PROJECT / "README.md").read_text()
    for folder in (PROJECT / "examples").glob("*/"):
        assert f"]({folder.name}) |" in (PROJECT / "examples/README.md").read_text()


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", path.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]
