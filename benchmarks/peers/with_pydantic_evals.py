"""The workload in pydantic-evals, with one evaluator and no display."""

import json
from dataclasses import dataclass
from pathlib import Path

from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import Evaluator
from verdict import is_right, report


@dataclass
class Sorted(Evaluator):
    # One that is not `async` would be sent to a thread.
    async def evaluate(self, ctx):
        return is_right(ctx.output, ctx.metadata)


work = json.loads(Path("work.json").read_text())
server = OpenAIProvider(base_url=work["url"], api_key="none")
agent = Agent(OpenAIChatModel("sorter", provider=server), instructions=work["system"])


async def sort(text):
    return (await agent.run(text)).output


cases = [Case(name=c["name"], inputs=c["text"], metadata=c["expected"]) for c in work["cases"]]
dataset = Dataset(name="desk", cases=cases, evaluators=[Sorted()])
done = dataset.evaluate_sync(sort, max_concurrency=work["at_once"], progress=False)
report([case.assertions["Sorted"].value for case in done.cases])
