import asyncio
import subprocess
import time

from evalbot.sandbox.protocol import CallFailed

JAVASCRIPT = ("node", "quickjs")
FOR_EVER = ("while (true) {}", "while True: pass")


def only(*words):
    """Limits a test to the kinds of sandbox with one of these words in their name."""

    def mark(test):
        test.only = words
        return test

    return mark


class RecordingHost:
    def __init__(self, delay=0):
        self.delay = delay
        self.calls = []
        self.in_flight = self.most_in_flight = 0

    async def call_tool(self, name, args):
        self.calls.append((name, args))
        self.in_flight += 1
        self.most_in_flight = max(self.most_in_flight, self.in_flight)
        await asyncio.sleep(self.delay)
        self.in_flight -= 1
        if name == "fails":
            raise CallFailed("too many requests")
        if name == "breaks":
            raise LookupError("the host broke")
        return {"echo": args}

    async def generate(self, prompt, options):
        self.calls.append((prompt, options))
        return {"text": prompt.upper()}

    async def score(self, name, value, comment):
        if name == "refused":
            raise CallFailed("already scored")
        self.calls.append((name, value, comment))


def docker(*args):
    return subprocess.check_output(["docker", *args], text=True)


def containers_of(pid):
    return set(docker("ps", "-aq", "--filter", f"label=evalbot.sandbox={pid}").split())


def processes():
    """The parent and group of each living process, by its id."""
    table = subprocess.check_output(["ps", "-Ao", "pid=,ppid=,pgid=,stat="], text=True)
    rows = [line.split() for line in table.splitlines()]
    return {int(pid): (int(up), int(group)) for pid, up, group, state in rows if "Z" not in state}


def workers_of(pid, mode):
    """Container ids, or the ids of the process groups that the process started."""
    if mode == "docker":
        return containers_of(pid)
    return {child for child, family in processes().items() if family == (pid, child)}


def still_there(workers, mode):
    if mode == "docker":
        return workers & set(docker("ps", "-aq").split())
    return workers & {group for _, group in processes().values()}


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
