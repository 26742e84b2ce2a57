"""The manual's files are valid, and its links lead somewhere."""

import re
import runpy

import pytest

from evalbot.documents.document import Document
from evalbot.loading.own_format import WorkflowFile
from evalbot.spec.decisions import AnswersFile
from evalbot.spec.evals import EvalFile
from evalbot.spec.settings import Settings
from evalbot.spec.validation import validate
from tests.support.manual import DOCS, PAGES, files_in, name_of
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
        # A case fills these in before the check is read.
        text = re.sub(r"\{\$from: [\w.]+\}", "value", text)
        validate(Document(name, text), MODELS.get(name) or MODELS[name.split("/")[0]])


def test_the_first_eval_with_its_workflow_and_settings_is_a_whole_project(repo):
    files = files_in(PROJECT / "docs/writing-evals.md")[:3]
    ran = repo.write(dict(files)).evalbot("list", "--json")
    assert (ran.only["fit"], ran.json["warnings"]) == ("current", [])


def test_the_readme_leads_to_every_page_and_example():
    for page in DOCS:
        assert f"]({name_of(page)}) |" in (PROJECT / "README.md").read_text()
    for folder in (PROJECT / "examples").glob("*/"):
        assert f"]({folder.name}) |" in (PROJECT / "examples/README.md").read_text()


def test_the_tables_of_keys_are_current():
    script = runpy.run_path(str(PROJECT / "scripts/reference.py"))
    page = script["PAGE"].read_text(encoding="utf-8")
    assert page == script["with_current_tables"](page), "run scripts/reference.py"


@pytest.mark.parametrize("page", [*PAGES, PROJECT / "CHANGELOG.md"], ids=name_of)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", path.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]
