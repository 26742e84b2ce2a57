"""The story that test_act.py runs in a network namespace of its own."""

import fcntl
import os
import socket
import struct

import pytest

from tests.github.files import BROKEN, HARMLESS, asking, report_on, state_of
from tests.support.act import Act
from tests.support.github_events import comment, pull_request, sample
from tests.support.github_server import TOKEN
from tests.support.github_state import COMMITTER, Token
from tests.support.repos import settings

SIOCSIFFLAGS, IFF_UP = 0x8914, 1


@pytest.fixture(scope="module", autouse=True)
def _with_only_loopback():
    """act looks for its public address at start-up, and no flag stops that."""
    with open("/proc/net/route") as routes:
        assert len(routes.readlines()) <= 1
    with socket.socket() as control:
        fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))


@pytest.mark.timeout(900)
def test_red_then_green_then_a_rerun(origin, github, model, tmp_path):
    served = {"model": "small", "base_url": model.url, "api_key_env": "SHOP_KEY"}
    origin.write(asking("Say hello") | {"evalbot.yaml": settings(models={"default": served})})
    assert origin.evalbot("init").code == 0
    origin.commit()
    model.respond = "hello"
    act, key = Act(tmp_path, github, os.environ["EVALBOT_TEST_WHEELS"]), {"SHOP_KEY": "sk-a1b2c3d4"}

    done = act.run(pull_request(github, BROKEN | asking("Say hello, kindly")), **key)
    assert (done.returncode, state_of(github)) == (1, "failure"), done.stdout
    assert "Do not merge: 1 regression" in report_on(github)
    assert {r.headers["Authorization"] for r in model.requests} == {"Bearer sk-a1b2c3d4"}

    mended = pull_request(github, HARMLESS)
    done = act.run(mended, **key)
    assert (done.returncode, state_of(github)) == (0, "success"), done.stdout
    assert "Safe to merge" in report_on(github)

    # Neither another title nor an ordinary comment starts a job.
    github.requests.clear()
    edited = sample("pull_request.edited", mended.sha)
    edited.payload = mended.payload | {"action": "edited", "changes": {"title": {"from": "A"}}}
    for event in (edited, comment(github, "Looks good")):
        done = act.run(event, **key)
        assert (done.returncode, "Run evalbot" in done.stdout) == (0, False), done.stdout
    assert github.requests == []

    github.tokens[TOKEN], statuses = Token(permissions=COMMITTER), len(github.statuses)
    done = act.run(comment(github, "/eval rerun"), **key)
    assert (done.returncode, state_of(github)) == (0, "success"), done.stdout
    assert len(github.statuses) > statuses
    assert "Safe to merge" in report_on(github)
