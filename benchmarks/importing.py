"""Processor time of `import`, and of `runs --limit 5` from the store and from a `runs` folder.

python benchmarks/importing.py [--runs 10000] [--format lines|otlp]

A run is about 4 kB. Its texts are stretches of the manual, and one in fifty holds a secret.
"""

import argparse
import json
import random
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

WORDS = (Path(__file__).parent.parent / "docs/writing-evals.md").read_text().split()
WORKFLOW = """
steps:
  search: {kind: python, code: "return []"}
  answer: {kind: llm, prompt: "{{ trigger.question }}"}
"""


def text(rng, words):
    start = rng.randrange(len(WORDS) - words)
    return f"{' '.join(WORDS[start : start + words])} {rng.randrange(10**6)}"


def values(rng, documents):
    user = {"id": rng.randrange(10**6), "plan": rng.choice(["free", "pro"])}
    if rng.random() < 0.02:
        user["api_key"] = f"{rng.getrandbits(128):x}"
    found = [
        {"id": f"d{rng.randrange(10**6)}", "title": text(rng, 4), "score": rng.random()}
        | {"text": text(rng, 40)}
        for _ in range(documents)
    ]
    return {"question": text(rng, 25), "user": user}, found, text(rng, 60)


def line(rng):
    trigger, found, answer = values(rng, 9)
    steps = {"search": {"output": found}, "answer": {"output": {"text": answer, "data": None}}}
    return {"workflow": "w", "trigger": trigger, "steps": steps}


def otlp(rng):
    trigger, found, answer = values(rng, 5)
    chat = {"gen_ai.operation.name": "chat"}
    for side, role, said in ("input", "user", trigger["question"]), ("output", "assistant", answer):
        message = {"role": role, "parts": [{"type": "text", "content": said}]}
        chat[f"gen_ai.{side}.messages"] = json.dumps([message])
    named = {"w": {"input.value": json.dumps(trigger)}}
    named |= {"search": {"output.value": json.dumps(found)}, "answer": chat}
    trace, start = f"{rng.getrandbits(128):032x}", 17 * 10**17 + rng.randrange(10**15)
    spans = [
        {"traceId": trace, "spanId": name, "parentSpanId": "w" if place else "", "name": name}
        | {"startTimeUnixNano": str(start + place), "endTimeUnixNano": str(start + 9)}
        | {"attributes": [{"key": k, "value": {"stringValue": v}} for k, v in attributes.items()]}
        for place, (name, attributes) in enumerate(named.items())
    ]
    return {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}


def seconds(root, *arguments):
    def used():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    before, command = used(), [sys.executable, "-m", "evalbot", *arguments]
    subprocess.run(command, cwd=root, stdout=subprocess.DEVNULL, check=True)
    return f"{used() - before:.2f} s"


def write(root, runs, shape):
    rng = random.Random(1)
    for folder in "workflows", "runs":
        (root / folder).mkdir(parents=True)
    (root / "workflows/w.yaml").write_text(WORKFLOW)
    (root / "evalbot.yaml").write_text("models: {default: 'openai:m'}\n")
    return (root / "runs/all.jsonl").write_text(
        "".join(json.dumps(shape(rng)) + "\n" for _ in range(runs))
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=10_000)
    parser.add_argument("--format", choices=["lines", "otlp"], default="lines")
    arguments, listing = parser.parse_args(), ("runs", "--limit", "5")
    shape = line if arguments.format == "lines" else otlp
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        size = write(Path(first), arguments.runs, shape)
        print(f"import of {size / 1e6:.0f} MB:", seconds(first, "import", "runs/all.jsonl"))
        print("runs, from the store:", seconds(first, *listing))
        write(Path(second), arguments.runs, shape)
        with Path(second, "evalbot.yaml").open("a") as settings:
            settings.write("runs: [runs]\n")
        for turn in "first", "second":
            print(f"runs, from a folder, the {turn} time:", seconds(second, *listing))


if __name__ == "__main__":
    main()
