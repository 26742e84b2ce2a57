"""A repository with one step that works in the folder `task/start`."""

import json
import os
import sys

from tests.support.model_server import UseTools
from tests.support.needs import docker_image
from tests.support.repos import settings

TOOLS = ["builtin.read_file", "builtin.write_file", "builtin.shell"]
AGENT = {"kind": "agent", "prompt": "{{ inputs.task }}", "tools": TOOLS}
EVAL = "evals/w/e.yaml"
ENV = {"PATH": f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"}


def project(repo, step, server=None, mode="local", sandbox=None, **keys):
    """A key that is None is left out of the eval."""
    box = {"mode": mode} | ({"image": docker_image()} if mode == "docker" else {}) | (sandbox or {})
    usual = {"step": "s", "start": "task/start", "task_path": "task/task.md", "check": "true"}
    return repo.write(
        {
            "evalbot.yaml": settings(server, sandbox=box),
            "workflows/w.yaml": {"steps": {"s": step}},
            "task/start/a.txt": "old\n",
            "task/task.md": "Mend a.txt\n",
            EVAL: {key: value for key, value in (usual | keys).items() if value is not None},
        }
    )


def command(line, **keys):
    return {"kind": "command", "run": line, **keys}


def shell(line):
    return "builtin_shell", {"command": line}


def read(path):
    return "builtin_read_file", {"path": path}


def write(path, content="new\n"):
    return "builtin_write_file", {"path": path, "content": content}


def doing(*calls):
    """A model that makes these calls, and then is done."""
    return lambda request: "Done." if request.tool_answers else UseTools(*calls)


def passed(ran):
    assert ran.code == 0, ran.text
    assert ran.only["outcome"] == "passed"
    return ran.only


def wire(model):
    return json.dumps([request.body for request in model.requests])
