"""A bound, not a rival: evalbot's files and libraries, with no retry, budget, record or message."""

import asyncio
import json
from pathlib import Path
from typing import Any

import jmespath
import wreq
import yaml
from jinja2.sandbox import SandboxedEnvironment
from pydantic import BaseModel
from verdict import report

TESTS = {
    "equals": lambda actual, expected: actual == expected,
    "one_of": lambda actual, expected: actual in expected,
    "contains": lambda actual, expected: expected in actual,
}


class Eval(BaseModel):
    step: str
    trigger: dict[str, Any]
    expect: list[dict[str, Any]]


def loaded(path):
    return yaml.load(Path(path).read_bytes(), yaml.CSafeLoader)


def holds(check, output):
    [kind] = check.keys() - {"path"}
    return TESTS[kind](jmespath.search(check["path"], output), check[kind])


async def main(evals):
    settings, step = loaded("evalbot.yaml"), loaded("workflows/desk.yaml")["steps"]["sort"]
    model, prompt = (
        settings["models"]["default"],
        SandboxedEnvironment().from_string(step["prompt"]),
    )

    async def passes(checked):
        messages = [
            {"role": "system", "content": step["system"]},
            {"role": "user", "content": prompt.render(trigger=checked.trigger)},
        ]
        body = {"model": model["model"], "messages": messages}
        async with (
            slots,
            client.post(model["base_url"] + "/chat/completions", json=body) as response,
        ):
            [choice] = (await response.json())["choices"]
        output = {"data": json.loads(choice["message"]["content"])}
        return all(holds(check, output) for check in checked.expect)

    slots = asyncio.Semaphore(settings["concurrency"])
    async with wreq.Client() as client:
        report(await asyncio.gather(*map(passes, evals)))


asyncio.run(main([Eval(**loaded(path)) for path in Path("evals/desk").iterdir()]))
