"""Getting an image, from a stand-in for the engine on loopback."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from evalbot.errors import Unavailable
from evalbot.sandbox.docker.engine import connect, fetch_image

END = b"0\r\n\r\n"


def chunk(progress):
    data = json.dumps(progress).encode()
    return b"%x\r\n%b\r\n" % (len(data), data)


class Engine(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        if "/containers/json" in self.path:
            return self.answer(200, "content-length", 2, b"[]")
        found = self.path == "/version" or self.server.pulled
        facts = {"ApiVersion": "1.47", "Id": "sha256:1"} if found else {"message": "No such image"}
        data = json.dumps(facts).encode()
        return self.answer(200 if found else 404, "content-length", len(data), data)

    def do_POST(self):
        self.server.pulls += 1
        if self.server.refusals:
            status, message = self.server.refusals.pop(0)
            data = json.dumps({"message": message}).encode()
            return self.answer(status, "content-length", len(data), data)
        self.server.pulled = True
        return self.answer(200, "transfer-encoding", "chunked", self.server.progress)

    def answer(self, status, header, value, data):
        self.send_response_only(status)
        self.send_header(header, value)
        self.send_header("connection", "close")
        self.end_headers()
        self.wfile.write(data)


@pytest.fixture
def engine(tmp_path, monkeypatch):
    """Reached through a context, as Docker Desktop's and Colima's are."""
    with HTTPServer(("127.0.0.1", 0), Engine) as server:
        server.pulled, server.pulls, server.refusals = False, 0, []
        monkeypatch.setattr("evalbot.sandbox.docker.engine.PULL_PAUSES", (0, 0, 0))
        host = {"docker": {"Host": f"tcp://127.0.0.1:{server.server_port}"}}
        folder = tmp_path / "contexts/meta" / hashlib.sha256(b"desktop").hexdigest()
        folder.mkdir(parents=True)
        context = {"Name": "desktop", "Metadata": {}, "Endpoints": host}
        (folder / "meta.json").write_text(json.dumps(context))
        (tmp_path / "config.json").write_text('{"currentContext": "desktop"}')
        monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def pull(engine, progress):
    engine.progress = chunk({"status": "Pulling"}) + progress
    client = connect({})
    assert client.base_url.endswith(f":{engine.server_port}")
    return fetch_image(client, "some:image", threading.Event())


def test_an_absent_image_is_pulled_from_the_current_context(engine):
    assert pull(engine, END).id == "sha256:1"
    assert engine.pulled


@pytest.mark.parametrize(
    ("progress", "says"),
    [(chunk({"errorDetail": {"message": "no space"}}) + END, "no space"), (b"ff\r\n{", "broken")],
)
def test_a_pull_that_fails_halfway_is_an_outage(engine, progress, says):
    with pytest.raises(Unavailable, match=f"cannot be had .*{says}"):
        pull(engine, progress)


TOO_MANY = (500, "toomanyrequests: You have reached your pull rate limit")


def test_a_pull_that_is_refused_once_is_tried_again(engine):
    engine.refusals = [TOO_MANY]
    assert (pull(engine, END).id, engine.pulls) == ("sha256:1", 2)


def test_an_image_that_does_not_exist_is_asked_for_once(engine):
    engine.refusals = [(404, "manifest unknown")]
    with pytest.raises(Unavailable, match="manifest unknown"):
        pull(engine, END)
    assert engine.pulls == 1


@pytest.mark.parametrize("sandbox", [{"setup": ["pip install x"]}, {"image": "some:image"}])
def test_code_never_runs_locally_in_place_of_its_setup_or_image(engine, repo, sandbox):
    engine.refusals = [TOO_MANY] * 9
    repo.write(
        {
            "evalbot.yaml": {"sandbox": sandbox},
            "workflows/w.yaml": {"steps": {"s": {"kind": "python", "code": "return 1"}}},
            "evals/w/e.yaml": {"step": "s", "expect": [{"equals": 1}]},
        }
    )
    ran = repo.run(env={"DOCKER_HOST": f"tcp://127.0.0.1:{engine.server_port}"})
    assert (ran.code, ran.only["outcome"], engine.pulls) == (3, "error", 4)
    assert "toomanyrequests" in ran.only["reason"]
    assert f"without `sandbox.{next(iter(sandbox))}`" in ran.only["reason"]
