"""Headless Chromium, driven over the DevTools protocol without a port."""

import base64
import itertools
import json
import os
import signal
import socket
import subprocess
import time

from tests.support.needs import chromium

# It may resolve no name, so nothing leaves the machine. Its own sandbox does not start as root.
_FLAGS = (
    "--headless",
    "--remote-debugging-pipe",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--no-proxy-server",
    "--disable-background-networking",
    "--no-sandbox",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--hide-scrollbars",
)
PATIENCE_SECONDS = 30


class Browser:
    def __init__(self, profile):
        self._socket, theirs = socket.socketpair()
        self._socket.settimeout(2 * PATIENCE_SECONDS)
        # Chromium reads from descriptor 3, and writes to 4.
        launch = ["sh", "-c", 'exec "$@" 3<&0 4<&0 </dev/null', "sh", chromium(), *_FLAGS]
        with theirs:
            self._process = subprocess.Popen(
                [*launch, f"--user-data-dir={profile}", "about:blank"],
                stdin=theirs,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
        self._ids, self._unread, self._session = itertools.count(1), b"", {}
        self.events = []
        target = self.send("Target.createTarget", url="about:blank")
        self._session = self.send("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Network", "Log"):
            self.send(f"{domain}.enable")

    def close(self):
        os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        self._socket.close()

    def send(self, method, **params):
        number = next(self._ids)
        asked = {"id": number, "method": method, "params": params} | self._session
        self._socket.sendall(json.dumps(asked).encode() + b"\0")
        while (message := self._receive()).get("id") != number:
            self.events.append(message)
        assert "error" not in message, message
        return message["result"]

    def _receive(self):
        while b"\0" not in self._unread:
            data = self._socket.recv(2**20)
            assert data, "Chromium has gone"
            self._unread += data
        message, _, self._unread = self._unread.partition(b"\0")
        return json.loads(message)

    def open(self, path, *, scheme="light", width=1320):
        self.send("Emulation.setEmulatedMedia", features=[_scheme(scheme)])
        size = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
        self.send("Emulation.setDeviceMetricsOverride", **size)
        self.value("window.isOld = true")
        self.events.clear()
        self.send("Page.navigate", url=path.as_uri())
        self.until("!window.isOld && document.readyState === 'complete'")
        self.until("!document.getElementById('table') || !!document.querySelector('.result')")
        return self

    def value(self, expression):
        found = self.send("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in found, found
        return found["result"].get("value")

    def until(self, expression):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (found := self.value(expression)):
            assert time.monotonic() < deadline, (expression, self.complaints)
            assert not self.complaints
            time.sleep(0.02)
        return found

    def texts(self, selector):
        return self.value(f"{_all(selector)}.map((found) => found.textContent.trim())")

    def awaited(self, selector, text=""):
        """The texts, once one of them holds `text`."""
        self.until(f"!!{_holding(selector, text)}")
        return self.texts(selector)

    def click(self, selector, text=""):
        """With the mouse, so that what is hidden or covered cannot be clicked."""
        self.awaited(selector, text)
        element = _holding(selector, text)
        self.value(f"{element}.scrollIntoView({{block: 'center'}})")
        box = self.value(f"{element}.getBoundingClientRect().toJSON()")
        place = {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}
        for kind in ("mousePressed", "mouseReleased"):
            self.send("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **place)

    def type(self, selector, text):
        self.value(f"{_all(selector)}[0].focus(), {_all(selector)}[0].select()")
        self.send("Input.insertText", text=text)

    def screenshot(self, path):
        size = self.send("Page.getLayoutMetrics")["cssContentSize"] | {"scale": 1}
        shot = self.send("Page.captureScreenshot", captureBeyondViewport=True, clip=size)
        path.write_bytes(base64.b64decode(shot["data"]))

    @property
    def requests(self):
        return [event["request"]["url"] for event in self._heard("Network.requestWillBeSent")]

    @property
    def complaints(self):
        """Exceptions, and whatever the page's own policy had to block."""
        return self._heard("Runtime.exceptionThrown") + self._heard("Log.entryAdded")

    def _heard(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]


def _scheme(name):
    return {"name": "prefers-color-scheme", "value": name}


def _all(selector):
    return f"[...document.querySelectorAll({json.dumps(selector)})]"


def _holding(selector, text):
    return f"{_all(selector)}.find((found) => found.textContent.includes({json.dumps(text)}))"
