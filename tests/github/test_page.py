"""The HTML page that a job leaves."""

import base64
import gzip
import re
from pathlib import Path

import pytest

from tests.github.files import asking
from tests.github.nights import Nights
from tests.support.github_events import pull_request
from tests.support.github_server import TOKEN
from tests.support.repos import settings
from tests.support.tool_server import ToolServer


def data_in(done):
    parts = re.findall(r'type="text/plain">(.*?)<', Path(done.outputs["html"]).read_text())
    return b"".join(gzip.decompress(base64.b64decode(part)) for part in parts).decode()


def test_the_page_has_transcripts_without_the_token(github, origin, model, job):
    model.respond = "hello"
    origin.commit({"evalbot.yaml": settings(model)})
    done = job(pull_request(github, asking(f"Greet {TOKEN}"))).evalbot(EVALBOT_NAME="apps/shop")
    assert done.outputs["page-name"] == "evalbot-apps+shop--page.html"
    assert ("Greet [redacted]" in data_in(done), TOKEN in data_in(done)) == (True, False)


def test_no_page_is_uploaded_where_no_eval_was_selected(github, job):
    done = job(pull_request(github, {"README.md": "Hello"})).evalbot()
    assert (done.code, done.outputs["page-name"]) == (0, "")


def test_a_nights_page_plots_the_nights_before(github, origin, model, job):
    origin.commit({"evalbot.yaml": settings(model)} | asking("Say hello"))
    model.respond, night = "hello", Nights(github, job)
    night()
    marks = re.findall(r"<circle.*?<title>(.*)\n", Path(night().outputs["html"]).read_text())
    assert (len(marks), marks[:2], marks[2]) == (6, ["100%", "100%"], marks[3])


@pytest.mark.parametrize("private", [True, False])
def test_a_public_repository_uploads_no_page_with_live_answers(github, origin, job, private):
    files = {
        "workflows/crm.yaml": {"steps": {"find": {"kind": "tool", "tool": "crm"}}},
        "evals/crm/found.yaml": {"step": "find", "expect": [{"path": "live", "equals": True}]},
    }
    with ToolServer() as crm:
        tools = {"crm": {"mutating": False, "http": {"url": crm.url}}}
        origin.commit({"evalbot.yaml": settings(tools=tools, egress=[crm.host])})
        event = pull_request(github, files)
        event.payload["repository"]["private"] = private
        done = job(event).evalbot()
    assert (done.code, bool(done.outputs["page-name"])) == (0, private)
