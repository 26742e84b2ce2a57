import asyncio
import sys
import time

import pytest
from mcp import Client, StdioServerParameters

from tests.support.repos import settings

WORKFLOW = {
    "steps": {"say": {"kind": "llm", "prompt": "Hi"}, "again": {"kind": "llm", "prompt": "Ho"}}
}


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("run_eval", {"id": "w/e", "repeat": 20}),
        ("fork_compare", {"run": "@1", "step": "say", "prompt": "Hello"}),
    ],
)
def test_a_cancelled_call_asks_the_model_no_more(repo, model, tool, arguments):
    repo.write({"evalbot.yaml": settings(model, concurrency=1), "workflows/w.yaml": WORKFLOW})
    repo.write({"evals/w/e.yaml": {"step": "say", "expect": [{"contains": "ok"}]}})
    assert repo.evalbot("exec", "w").code == 0
    model.requests.clear()
    may_answer = False

    async def respond(request):
        while not may_answer:  # noqa: ASYNC110
            await asyncio.sleep(0.01)
        return "ok"

    model.respond = respond
    server = ["-m", "evalbot", "-C", str(repo.root), "mcp"]

    async def session():
        nonlocal may_answer
        async with Client(StdioServerParameters(command=sys.executable, args=server)) as client:
            call = asyncio.create_task(client.call_tool(tool, arguments))
            deadline = time.monotonic() + 60
            while not model.requests:
                assert time.monotonic() < deadline
                await asyncio.sleep(0.01)
            call.cancel()
            await asyncio.wait([call])
            # Messages are read in order, so the cancellation has arrived once this is answered.
            await client.call_tool("list_evals", {})
            may_answer = True
            return await client.call_tool("run_eval", {"id": "w/e", "repeat": 3, "cache": False})

    assert asyncio.run(session()).structured_content["gate"] == "passed"
    assert len(model.requests) == 1 + 3
