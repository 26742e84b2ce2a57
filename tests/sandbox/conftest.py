import asyncio
import os
import shutil
from contextlib import AsyncExitStack

import pytest

from evalbot.sandbox.protocol import CodeJob
from evalbot.sandbox.sandboxes import Sandboxes
from evalbot.spec.settings import SandboxSettings
from tests.support.needs import docker_image, lacking

# `auto` finds no engine here, so the kernel confines it.
KINDS = [
    *(
        f"{mode}-{runtime}"
        for mode in ("docker", "local", "auto")
        for runtime in ("node", "python")
    ),
    "local-quickjs",
]


class Box:
    """One back end and runtime, kept warm between tests as it is between replays."""

    def __init__(self, kind):
        self.mode, self.runtime = kind.split("-")
        self.language = "python" if self.runtime == "python" else "javascript"
        if kind in ("local-node", "auto-node") and not shutil.which("node"):
            lacking("needs Node")
        image = docker_image() if self.mode == "docker" else None
        self.settings = SandboxSettings(image=image, memory="256m")
        self.environ = {**os.environ, "API_KEY": "a-secret-key"}
        if self.runtime == "quickjs":
            self.environ["PATH"] = ""
        if self.mode == "auto":
            self.environ["DOCKER_HOST"] = f"unix://{os.devnull}/none.sock"

    def open(self, **options):
        notify = print if self.mode == "auto" else pytest.fail
        return Sandboxes(self.mode, environ=self.environ, notify=notify, **options)

    def pick(self, js, py):
        return py if self.language == "python" else js

    def job(self, js, py=None, *, variables=None, timeout=20, **options):
        """Without `py`, the code is the same in both languages."""
        return CodeJob(self.language, self.pick(js, py or js), variables or {}, timeout, **options)

    def run(self, *code, host=None, **options):
        return self.loop.run(self.sandboxes.run(self.job(*code, **options), self.settings, host))

    def value(self, *code, **options):
        result = self.run(*code, **options)
        assert result.status == "returned", result
        return result.value

    def error(self, *code, **options):
        result = self.run(*code, **options)
        assert result.status == "threw", result
        return result.error


def pytest_generate_tests(metafunc):
    """A test runs on every kind, or on those named by a word in its attribute `only`."""
    if "box" in metafunc.fixturenames:
        words = getattr(metafunc.function, "only", [""])
        kinds = [kind for kind in KINDS if any(word in kind for word in words)]
        left_out = getattr(metafunc.module, "NOT_ON", ())
        kinds = [kind for kind in kinds if not kind.startswith(left_out)]
        metafunc.parametrize("box", kinds, indirect=True)


@pytest.fixture(scope="module")
def warm_boxes():
    boxes, exits = {}, AsyncExitStack()
    with asyncio.Runner() as loop:

        def get(kind):
            if kind not in boxes:
                boxes[kind] = box = Box(kind)
                box.loop = loop
                box.sandboxes = loop.run(exits.enter_async_context(box.open(workers=1)))
            return boxes[kind]

        yield get
        loop.run(exits.aclose())


@pytest.fixture
def box(request, warm_boxes):
    return warm_boxes(request.param)
