"""`sandbox.setup`: a layer for each content of its files."""

import asyncio
import os
import socket
import uuid

import pytest

from evalbot.errors import CannotEvaluate
from evalbot.loading.loader import Loader
from evalbot.repo.repository import Repository
from evalbot.sandbox.docker.images import STOCK_IMAGES, choose_image, runtime_for_commands
from evalbot.sandbox.protocol import CodeJob
from evalbot.sandbox.sandboxes import Sandboxes
from evalbot.spec.settings import SandboxSettings
from tests.support.apps import given

INSTALL = """
    python3 -m venv --without-pip .venv
    echo "VERSION = $(cat version.txt)" > "$(echo .venv/lib/*/site-packages)/library.py"
    mkdir -p node_modules/library
    echo "module.exports = $(cat version.txt)" > node_modules/library/index.js
    ln -s ../packages/own node_modules/own
    env > seen.txt
"""


def set_up(app, *commands, files=()):
    never_built = f"true {uuid.uuid4()}"
    app.settings["sandbox"] |= {"setup": [never_built, *commands], "setup_files": [*files]}
    return app


def test_each_side_has_its_layer_and_every_kind_of_code_can_use_it(contained, builds):
    steps = {
        "python": {"kind": "python", "call": "app:run"},
        "javascript": {"kind": "javascript", "call": "app.cjs"},
        "command": {"kind": "command", "run": "! grep k3y seen.txt && python -m app"},
        "inline_python": {"kind": "python", "code": "import library\nreturn library.VERSION"},
        "inline_javascript": {"kind": "javascript", "code": "return require('library')"},
    }
    files = {
        "version.txt": "1",
        "install.sh": INSTALL,
        "packages/own/package.json": {},
        "packages/own/index.js": "module.exports = require('library')",
        "app.py": "import library\nrun = lambda: library.VERSION\nprint(run())",
        "app.cjs": "module.exports = () => require('own')",
        "workflows/w.yaml": {"steps": steps},
    }
    contained.env["OPENAI_API_KEY"] = "k3y"
    set_up(contained, "sh -e install.sh", files=["*.txt", "*.sh", "**/package.json"])
    contained.settings["concurrency"] = 4
    is_one = {"python": "import library\nreturn output == 1 and library.VERSION > 0"}
    evals = [{"step": s, "expect": [is_one | {"path": "data || @"}]} for s in steps]
    contained.write(*evals)
    contained.repo.commit(files)
    contained.repo.write({"version.txt": "2"})
    results = contained.repo.check(env=contained.env).json["evals"]
    assert [result["verdict"] for result in results] == ["regression"] * 5, results
    assert contained.repo.run("w:python", env=contained.env).only["output"] == 2
    assert len(builds) == 2


@pytest.mark.parametrize(
    ("setup", "built_on", "for_commands"),
    [
        ("pip install -r requirements.txt", ["python"], "python"),
        ("npm ci", ["node"], "node"),
        ("apt-get install jq", ["node", "python"], "python"),
    ],
)
def test_a_stock_image_is_spared_the_other_ones_setup(setup, built_on, for_commands):
    settings = SandboxSettings(setup=[setup])
    assert [name for name in STOCK_IMAGES if choose_image(name, settings, {})[1]] == built_on
    assert runtime_for_commands(settings) == for_commands


def test_a_failed_build_shows_its_log_and_is_tried_once(contained, builds):
    set_up(contained, "seq 100; echo No matching distribution >&2; exit 7", "echo unreached")
    for result in contained.command("true").results({}, {}, {}):
        assert result["outcome"] == "error"
        assert "`sandbox.setup` failed with status 7" in result["reason"]
        assert result["reason"].endswith("100\nNo matching distribution")
    assert len(builds) == 1


def test_a_command_needs_no_python_in_its_image(contained, builds):
    set_up(contained, 'while found=$(which python3); do rm "$found"; done')
    contained.command("! command -v python3 && cat && echo written >> log && cat log")
    texts = [output["text"] for output in contained.outputs(*given("n", 1, 2))]
    assert texts == ['{"n": 1}\nwritten', '{"n": 2}\nwritten']


@pytest.mark.parametrize("trusted", [True, False])
def test_only_a_trusted_build_has_the_hosts_network(contained, builds, trusted):
    async def build(project):
        async with Sandboxes("docker", environ=os.environ, notify=print, trusted=trusted) as box:
            await box.run(CodeJob("python", "", {}, 20), project.settings.sandbox, project=project)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        connect = f"import socket; socket.create_connection({listener.getsockname()})"
        set_up(contained, f'python3 -c "{connect}" && exit 9').write()
        with Repository(contained.repo.root) as repository:
            project = Loader().load(repository.working_tree())
            with pytest.raises(CannotEvaluate, match="status 9" if trusted else "Refused"):
                asyncio.run(build(project))
