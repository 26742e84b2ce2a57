import asyncio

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
