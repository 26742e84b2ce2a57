"""Faults of the app's own server, and of a service beside it."""

import socket
import subprocess
import time
from unittest.mock import patch

from tests.support.containers import containers_of, docker
from tests.support.faults.traffic import SWALLOWS

# It sends `sent`, and is killed or hangs.
SERVER = """
import os, socket, time

with socket.create_server(("127.0.0.1", int(os.environ["PORT"]))) as listener:
    while not (client := listener.accept()[0]).recv(65536):
        client.close()
    client.sendall({sent!r})
    {ending}
"""
FRAMINGS = (
    b"Content-Length: 3\r\n\r\nyes",
    b"Transfer-Encoding: chunked\r\n\r\n2\r\nye\r\n1\r\ns\r\n0",
    # These two end where the connection does.
    b"\r\nyes",
    b"Content-Type: text/event-stream\r\n\r\ndata: ye\n\ndata: s",
)
# Python's file server, which is killed as it is asked for /answer.
DYING = """
import http.server, os
class Handler(http.server.SimpleHTTPRequestHandler):
    def do_GET(self):
        os.kill(os.getpid(), 9) if self.path == "/answer" else super().do_GET()
http.server.HTTPServer(("127.0.0.1", 6333), Handler).serve_forever()
"""
POLLS = """
import time, urllib.request

def run():
    try:
        for _ in range(10):
            text = urllib.request.urlopen("http://store:6333/answer").read().decode()
            time.sleep(0.05)
        return {"text": text}
    except Exception:
        return {"text": "no"}
"""
READY = "python3 -Sc \"import socket; socket.create_connection(('127.0.0.1', 6333))\""


def server_dies(rig):
    """That is the app's own failure, so only an eval that expects one may pass."""
    head = b"HTTP/1.1 200 OK\r\n"
    whole = head + rig.random.choice(FRAMINGS)
    sent = whole[: rig.random.choice([rig.random.randrange(len(whole)), len(whole) - 1])]
    ending = rig.random.choice(["os.kill(os.getpid(), 9)", "os._exit(1)", "time.sleep(60)"])
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    rig.repo.write({"server.py": SERVER.format(sent=sent, ending=ending)})
    step = {"kind": "http", "run": "python3 server.py", "port": port, "timeout": 0.5}
    rig.write({"s": step}, ["failed-negated"])
    rig.run()


def _with_service(rig, step, **service):
    service = {"image": rig.image, "ready": READY} | service
    step = {"kind": "python", "call": "app:run"} | step
    rig.write({"s": step}, rig.some_evals(), "docker", {"store": service}, concurrency=1)


def service_container_is_never_ready(rig):
    rig.repo.write({"app.py": "def run():\n    return {'text': 'no'}\n"})
    flaw = rig.random.choice(
        [{"ready": "false"}, {"ready": "sleep 600"}, {"seed": "sleep 600"}, {"command": ["false"]}]
    )
    service = {"command": ["sleep", "600"], "ready": "false" if "command" in flaw else "true"}
    _with_service(rig, {}, **service | flaw, run_in=rig.random.choice(["service", "app"]))
    rig.repo.replace("evalbot.yaml", '"mode"', '"timeout": 1, "mode"')
    with patch("evalbot.sandbox.services.LEAST_SECONDS", 0):
        assert rig.run()["totals"]["error"] == 1


def service_dies_in_its_container(rig):
    rig.repo.write({"app.py": SWALLOWS})
    step = {"with": {"url": "http://store:6333/answer", "patience": 30}}
    _with_service(rig, step, command=["python3", "-c", DYING])
    assert "the service `store` ended" in rig.run()["evals"][0]["reason"]


def service_container_is_killed(rig):
    rig.repo.write({"app.py": POLLS})
    command = ["python3", "-m", "http.server", "6333", "--directory", "/tmp"]
    _with_service(rig, {}, command=command, seed="printf yes >/tmp/answer")
    process = rig.start()
    if rig.wait_for(lambda: len(containers_of(process.pid)) == 2, process, every=0.2):
        newest = docker("ps", "-lq", "--filter", f"label=evalbot.sandbox={process.pid}").strip()
        time.sleep(rig.random.uniform(0.3, 1.2))
        subprocess.run(["docker", "kill", newest], capture_output=True)
    rig.finish(process)
