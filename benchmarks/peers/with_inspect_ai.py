"""The workload in inspect-ai, with one scorer, no display and no log of the samples."""

import json
from pathlib import Path

import inspect_ai
from inspect_ai.dataset import Sample
from inspect_ai.scorer import Score, mean, scorer
from inspect_ai.solver import generate, system_message
from verdict import is_right, report

work, verdicts = json.loads(Path("work.json").read_text()), []


@scorer(metrics=[mean()])
def is_sorted():
    async def judge(state, target):
        verdicts.append(is_right(state.output.completion, state.metadata))
        return Score(value=verdicts[-1])

    return judge


samples = [Sample(c["text"], id=c["name"], metadata=c["expected"]) for c in work["cases"]]
task = inspect_ai.Task(
    dataset=samples, solver=[system_message(work["system"]), generate()], scorer=is_sorted()
)
off = ("ctl_server", "log_model_api", "log_realtime", "log_samples", "score_display")
inspect_ai.eval(
    task,
    model="openai-api/local/sorter",
    model_base_url=work["url"],
    model_args={"api_key": "none"},
    max_connections=work["at_once"],
    display="none",
    **dict.fromkeys(off, False),
)
report(verdicts)
