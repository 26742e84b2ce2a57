import json
import os
import shutil

import pytest

from tests.support.model_server import FORMATS, UseTools
from tests.support.needs import PROJECT
from tests.support.projects import is_judge


def example_on(repo, provider, base_url, name):
    shutil.copytree(PROJECT / "examples/support", repo.root, dirs_exist_ok=True)
    model = {"provider": provider, "model": name, "base_url": base_url}
    repo.replace("evalbot.yaml", "openai:gpt-6-luna", json.dumps(model))
    return repo.run("--sandbox", "local", "--no-cache")


@pytest.mark.parametrize("provider", FORMATS)
def test_the_example_passes_with_a_model_that_behaves(repo, model, provider):
    def respond(request):
        if is_judge(request):
            return '{"pass": true}'
        if request.tools and not request.tool_answers:
            return UseTools((request.tools[0], {"channel": "#on-call", "text": "Charged twice"}))
        return '{"reason": "Charged twice", "category": "billing", "priority": "high"}'

    model.respond = respond
    ran = example_on(repo, provider, model.url, "test")
    assert [(e["outcome"], e["reason"]) for e in ran.json["evals"]] == [("passed", None)] * 4
    assert (ran.code, ran.json["warnings"]) == (0, [])


@pytest.mark.live
@pytest.mark.timeout(900)
@pytest.mark.parametrize("provider", FORMATS)
def test_the_example_gets_answers_from_a_real_model_server(repo, provider):
    """A small model may answer wrongly, or as a judge unreadably. Nothing else may go wrong."""
    name = os.environ.get("EVALBOT_TEST_MODEL", "local")
    ran = example_on(repo, provider, os.environ["EVALBOT_TEST_MODEL_URL"], name)
    print(json.dumps([ran.evals["double-charge"], ran.evals["pages-once"]], indent=1))
    for result in (ran.evals["double-charge"], ran.evals["pages-once"]):
        assert result["checks"], result["reason"]
        assert result["usage"]["output_tokens"] > 0
        errors = [check["message"] for check in result["checks"] if check["outcome"] == "error"]
        assert all(message.startswith("the judge's reply") for message in errors)
