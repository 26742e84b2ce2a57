"""Many cases of an app that is slow to import, on few cores."""

import asyncio

import pytest

from evalbot.sandbox.own_code import cores
from tests.support.apps import given


def with_library(app, tmp_path, source):
    (tmp_path / "provider.py").write_text(f"import os\nIMPORT = os.urandom(8).hex()\n{source}")
    app.env["PYTHONPATH"] = str(tmp_path)
    return app


def test_a_library_that_the_call_imports_is_not_imported_by_each_replay(local, tmp_path):
    source = "def run():\n import provider, own\n return [provider.IMPORT, own.IMPORT]"
    local.repo.write({"own.py": "import os\nIMPORT = os.urandom(8).hex()"})
    outputs = with_library(local, tmp_path, "").python(source).outputs({}, {}, {}, {})
    libraries, own = zip(*outputs, strict=True)
    assert (len(set(libraries)), len(set(own))) == (2, 4)


@pytest.mark.parametrize(
    ("library", "before"),
    [
        ("SEEN = os.environ.get('TEAM')", "os.environ['TEAM'] = team"),
        ("from own import SEEN", "import own; own.SEEN = team"),
        ("open('made', 'a').write('x')\nSEEN = open('made').read()", "pass"),
        ("import random\nSEEN = random.random()", "random.seed(team)"),
        ("file = open(__file__)\n__getattr__ = lambda _: file.read(6)", "pass"),
    ],
)
def test_no_replay_can_tell_that_it_was_imported_earlier(local, tmp_path, library, before):
    source = f"import os, random\ndef run(team):\n {before}\n import provider\n"
    local.repo.write({"own.py": "SEEN = None"})
    with_library(local, tmp_path, library).python(source + " return provider.SEEN")
    *_, last = local.outputs(*given("team", "a", "b", "c"))
    assert last == local.output(inputs={"team": "c"})


@pytest.mark.parametrize("env", [{}, {"CASE": "{{ inputs.n }}"}])
def test_no_more_apps_start_at_once_than_there_are_cores(local, monkeypatch, env):
    monkeypatch.setattr(cores, "CORES", 2)
    del local.settings["concurrency"]
    source = """
        import time
        def run(n):
            began = time.monotonic()
            time.sleep(0.3)
            return [began, time.monotonic()]
    """
    spans = local.python(source, env=env).outputs(*given("n", *range(8)))
    at_once = [sum(began <= moment < ended for began, ended in spans) for moment, _ in spans]
    assert max(at_once) <= 2


def test_an_app_that_waits_for_its_model_needs_no_core(local, model, monkeypatch):
    monkeypatch.setattr(cores, "CORES", 1)
    del local.settings["concurrency"]
    all_waiting = asyncio.Barrier(3)

    async def respond(request):
        return str(await asyncio.wait_for(all_waiting.wait(), 60))

    model.respond = respond
    source = """
        import json, os, urllib.request
        def run(n):
            body = {"model": "m", "messages": [{"role": "user", "content": str(n)}]}
            url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
            reply = json.load(urllib.request.urlopen(url, json.dumps(body).encode()))
            return reply["choices"][0]["message"]["content"]
    """
    outputs = local.uses(model).python(source, timeout=600).outputs(*given("n", 1, 2, 3))
    assert sorted(outputs) == ["0", "1", "2"]
