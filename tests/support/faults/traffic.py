"""Faults of an app's caught requests. The app swallows them, and answers "no"."""

import time
from contextlib import contextmanager
from unittest.mock import patch

from tests.support.faults.connections import WAYS, break_off
from tests.support.outside import Outside

SWALLOWS = """
import urllib.request

def run(url, patience):
    try:
        return {"text": urllib.request.urlopen(url, timeout=patience).read().decode()}
    except Exception:
        return {"text": "no"}
"""


@contextmanager
def _outside(rig, count, mode="local", patience=30):
    url = rig.random.choice(["http", "https"]) + "://api.shop.example/stock"
    step = {"kind": "python", "call": "app:run", "with": {"url": url, "patience": patience}}
    rig.repo.write({"app.py": SWALLOWS})
    rig.write({"s": step}, rig.some_evals(count), mode, egress=["api.shop.example"])
    with Outside(rig.folder) as outside:
        rig.env |= outside.env
        # Its clients may be gone before it answers.
        outside.handle_error = lambda *_: None
        yield outside


def outside_breaks_off(rig):
    def respond(request):
        if way := rig.random.choice([*WAYS, *WAYS, None]):
            break_off(request.handler, way, 200, {}, b"yes", rig.random)
        return 200, {}, b"yes"

    with _outside(rig, 3) as outside, patch("evalbot.replay.egress.SECONDS", 0.5):
        outside.respond = respond
        rig.run()


def app_gives_up_waiting(rig):
    with _outside(rig, 2, patience=0.5) as outside:
        delay = rig.random.uniform(0.45, 0.9)
        outside.respond = lambda _: time.sleep(delay) or (200, {}, b"yes")
        rig.run()


def gateway_dies(rig, mode="local"):
    """The gateway listens in the worker."""

    def respond(_):
        rig.kill_workers(process, mode)
        time.sleep(rig.random.uniform(0, 0.2))
        return 200, {}, b"yes"

    with _outside(rig, 1, mode) as outside:
        outside.respond = respond
        process = rig.start()
        rig.finish(process)
        assert outside.seen


def gateways_container_dies(rig):
    gateway_dies(rig, "docker")
