"""The work that every tool is given, and the model server that answers it."""

import asyncio
import json
import threading

from aiohttp import web

AT_ONCE = 16
FAILING_EVERY = 50
SYSTEM = "Sort the support ticket. Answer in JSON, with `team`, `urgency` and `summary`."
COMPLAINTS = {
    "payments": "my card was debited two times, and I would like one of them refunded",
    "delivery": "the courier marked the box as delivered, and it is nowhere to be found",
    "accounts": "the code for signing in never reaches my phone, however often I ask",
}


def ticket(number):
    """Its text, and the model's answer to it."""
    team = list(COMPLAINTS)[number % len(COMPLAINTS)]
    urgency, wish = ("high", "today") if number % 2 else ("low", "when you find the time")
    text = f"#{number} Good morning, {COMPLAINTS[team]}. Please look into it {wish}."
    return text, {"team": team, "urgency": urgency, "summary": f"Ticket {number} is for {team}."}


def cases(count):
    """Each has three checks: the urgency equals, the team is one of, and the summary contains."""
    rows = []
    for number in range(1, count + 1):
        text, answer = ticket(number)
        expected = {
            "urgency": answer["urgency"],
            "teams": [answer["team"], "front desk"],
            "words": f"Ticket {number} ",
        }
        if number % FAILING_EVERY == 0:
            # In turn, so that a tool that leaves out a check reports too few failures.
            key = list(expected)[number // FAILING_EVERY % len(expected)]
            expected[key] = ["nobody"] if key == "teams" else "never said"
        rows.append({"name": f"ticket-{number}", "text": text, "expected": expected})
    return rows


def as_one_dataset(rows, url):
    """The files of a peer."""
    return {"work.json": {"url": url, "system": SYSTEM, "at_once": AT_ONCE, "cases": rows}}


def as_evals(rows, url):
    """The files of evalbot: one for each case."""
    model = {"model": "sorter", "base_url": url, "price": {"input": 0, "output": 0}}
    step = {"kind": "llm", "system": SYSTEM, "prompt": "{{ trigger.text }}"}
    files = {
        "evalbot.yaml": {"models": {"default": model}, "concurrency": AT_ONCE},
        "workflows/desk.yaml": {"steps": {"sort": step}},
    }
    for row in rows:
        expected = row["expected"]
        files[f"evals/desk/{row['name']}.yaml"] = {
            "step": "sort",
            "trigger": {"text": row["text"]},
            "expect": [
                {"path": "data.urgency", "equals": expected["urgency"]},
                {"path": "data.team", "one_of": expected["teams"]},
                {"path": "data.summary", "contains": expected["words"]},
            ],
        }
    return files


class Model:
    """Chat completions on loopback. It notes who asked, and how many at once."""

    def __init__(self, seconds):
        self._seconds, self._waiting = seconds, 0
        self.forget()
        loop = asyncio.new_event_loop()
        self.url = loop.run_until_complete(self._listen())
        threading.Thread(target=loop.run_forever, daemon=True).start()

    def forget(self):
        self.asked, self.most_at_once = [], 0

    async def _listen(self):
        app = web.Application()
        app.router.add_post("/v1/chat/completions", self._answer)
        await (runner := web.AppRunner(app, access_log=None)).setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        return f"http://127.0.0.1:{runner.addresses[0][1]}/v1"

    async def _answer(self, request):
        prompt = (await request.json())["messages"][-1]["content"]
        self.asked.append(number := int(prompt.split()[0].removeprefix("#")))
        self._waiting += 1
        self.most_at_once = max(self.most_at_once, self._waiting)
        await asyncio.sleep(self._seconds)
        self._waiting -= 1
        said = {"role": "assistant", "content": json.dumps(ticket(number)[1])}
        reply = {"id": f"r{number}", "object": "chat.completion", "created": 1, "model": "sorter"}
        reply["choices"] = [{"index": 0, "finish_reason": "stop", "message": said}]
        reply["usage"] = {"prompt_tokens": 60, "completion_tokens": 25, "total_tokens": 85}
        return web.json_response(reply)
