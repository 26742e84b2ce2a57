"""A workflow format needs only a reader, even one whose files are neither YAML nor JSON."""

import pytest
from pydantic import TypeAdapter

from evalbot.loading import formats
from evalbot.spec.project import stem_of
from evalbot.spec.workflow import Workflow
from evalbot.steps import AnyKind
from tests.support.repos import settings

FILE = "prompts/greet.prompt"


class PromptFormat:
    def recognises(self, document):
        return document.path.endswith(".prompt")

    def read(self, document, project):
        step = TypeAdapter(AnyKind).validate_python({"kind": "llm", "prompt": document.text})
        return [Workflow(stem_of(document.path), document, {}, {"ask": step})]


@pytest.fixture(autouse=True)
def _greeting(repo, model, monkeypatch):
    monkeypatch.setattr(formats, "FORMATS", (PromptFormat(), *formats.FORMATS))
    model.respond = lambda request: "Hello" if "Greet" in request.prompt else "Go away"
    greets = {"step": "ask", "trigger": {"name": "Ada"}, "expect": [{"contains": "Hello"}]}
    repo.commit(
        {
            "evalbot.yaml": settings(model, workflows=["prompts/*.prompt"]),
            FILE: "Be brief.\nGreet {{ trigger.name }}: now\n",
            "evals/greet/e.yaml": greets,
        }
    )


def test_a_change_is_a_regression_and_its_guilty_line_is_found(repo):
    repo.write({FILE: "Be very brief.\nInsult {{ trigger.name }}: now\n"})
    ran = repo.evalbot("check", "--base", "HEAD")
    assert ran.code == 1
    assert "regression" in ran.text
    assert "undoes 1 of 2 hunks" in ran.text


def test_a_broken_template_is_a_problem_of_its_file(repo):
    repo.write({FILE: "Greet {{ trigger.name\n"})
    ran = repo.evalbot("lint")
    assert ran.code == 2
    assert f"{FILE}:1" in ran.text
