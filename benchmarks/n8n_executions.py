"""Whether replays of real n8n executions give what n8n gave, node for node.

    python -m benchmarks.n8n_executions FOLDER

It reads each JSON file that holds an execution with its workflow and its data. The nodes that touch
the outside get stubs. Triggers, pinned nodes, AI nodes and those whose responses an execution does
not show are fixtures, and `$env` is blank. It needs Docker,
and EVALBOT_IMAGE naming an image with Node and Luxon.
"""

import argparse
import json
import re
import tempfile
from collections import Counter
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from evalbot.documents.document import Document
from evalbot.drafts.run_fixtures import stubs_for
from evalbot.n8n.answers import shown
from evalbot.n8n.execution import Execution
from evalbot.n8n.node import entries
from evalbot.n8n.outputs import as_output, concatenated
from evalbot.n8n.reading import workflows_in
from evalbot.n8n.steps import obstacle
from evalbot.plan.paths import show
from evalbot.privacy.masker import masked
from evalbot.values import dig, leaves, same
from evalbot.wording import shorten
from tests.support.repos import Repo

TIME = re.compile(r"1\d{12}|20\d\d-\d\d-\d\dT[\d:.]+Z")
# What is left of a character whose bytes were decoded in two pieces when the file was saved.
BROKEN = re.compile("\ufffd+")
# What PowerShell writes for a list that lies deeper than it was told to save.
FLATTENED = "System.Object[]"


def executions_in(folder):
    seen = set()
    for path in sorted(folder.rglob("*.json")):
        with suppress(ValueError):
            content = json.loads(path.read_bytes())
            for each in [
                content,
                dig(content, "data"),
                *entries(content),
                *entries(content, "data"),
            ]:
                ran = dig(each, "data", "resultData", "runData")
                if ran and entries(each, "workflowData", "nodes") and str(ran) not in seen:
                    seen.add(str(ran))
                    yield f"{path.name} {each.get('id')}", each


def output_of(node, runs):
    outputs = [dig(run, "data", "main") or [] for run in runs]
    items = concatenated([[entries(output) for output in run] for run in outputs])
    return as_output(node, [list(map(shown, output)) for output in items])


def an_eval(export):
    """With a check for each node that ran, and the kinds of those nodes."""
    content, ran = export["workflowData"], export["data"]["resultData"]["runData"]
    [workflow] = workflows_in(Document("flow.json", json.dumps(content)), None)
    calls = Execution(ran, workflow, []).calls()
    callers, pins = {event.step for event in calls}, export["data"]["resultData"].get("pinData")
    fixtures, checks, kinds = {}, [], {}
    for key, step in workflow.node_steps.items():
        if key not in ran:
            continue
        output = output_of(step.node, ran[key])
        is_hidden = "http.request" in step.reads().named("tools") and key not in callers
        is_given = step.node.is_trigger or key in (pins or {}) or step.node.role.startswith("ai.")
        if is_given or is_hidden or obstacle(step):
            fixtures[key] = {"output": output_of(step.node, ran[key][:1])}
        elif not ran[key][-1].get("error"):
            checks.append({"step": key, "equals": output})
            kinds[key] = "stubbed" if step.traits.tool else "computed", output
    stubbed = [event.call for event in calls if event.step not in fixtures]
    spec = {"scope": "workflow", "steps": fixtures, "now": export.get("startedAt")}
    status = "failed" if export["data"]["resultData"].get("error") else "succeeded"
    spec |= {"inputs": workflow.blank_inputs()}
    spec |= {"stubs": stubs_for(workflow.calls_to_stub(stubbed))}
    return spec | {"expect": [*checks, {"status": status}]}, kinds


def seconds(time):
    return int(time) / 1000 if time.isdecimal() else datetime.fromisoformat(time).timestamp()


def duration(export):
    """In seconds. One that is a retry holds the nodes that ran in the first attempt."""
    ran = export["data"]["resultData"]["runData"].values()
    starts = [export["startedAt"], *(str(run["startTime"]) for runs in ran for run in runs)]
    return seconds(export["stoppedAt"]) - min(map(seconds, starts))


def excuse(own, other, export):
    """A replay's clock stands still, so times may be as far apart as the execution was long."""
    if TIME.fullmatch(str(own)) and TIME.fullmatch(str(other)):
        apart = abs(seconds(str(own)) - seconds(str(other)))
        return "the time" if apart <= duration(export) else None
    if isinstance(own, str) and isinstance(other, str):
        own, other = (BROKEN.sub("\ufffd", text) for text in (own, other))
        pairs = zip(own, other, strict=False)
        if len(own) == len(other) and all(a == b or "\ufffd" in (a, b) for a, b in pairs):
            return "broken characters"
    return None


def differences(ours, theirs, export):
    """Each in words, with its excuse if it has one."""
    ours, theirs = dict(leaves(ours)), dict(leaves(masked(theirs)))
    pairs = ((path, ours.get(path, ...), theirs.get(path, ...)) for path in theirs | ours)
    return {
        f"{show(path)} is {own!r}, not {other!r}": excuse(own, other, export)
        for path, own, other in pairs
        if not same(own, other)
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    every = list(executions_in(parser.parse_args().folder))
    found = [(label, export) for label, export in every if FLATTENED not in str(export["data"])]
    files, kinds = {"evalbot.yaml": {"automatic": False}}, {}
    for number, (_, export) in enumerate(found):
        files[f"workflows/w{number}.json"] = export["workflowData"]
        files[f"evals/w{number}/e.yaml"], kinds[f"w{number}"] = an_eval(export)
    with tempfile.TemporaryDirectory() as folder:
        ran = Repo(Path(folder)).write(files).run()
    assert not ran.json["problems"], ran.text
    counts = Counter()
    for result in ran.json["evals"]:
        (label, export), own = found[int(result["workflow"][1:])], kinds[result["workflow"]]
        if result["outcome"] not in ("passed", "failed"):
            counts["not replayed"] += 1
            print(f"{label}: error: {shorten(result['reason'], 200)}")
            continue
        outcomes = {check["index"]: check for check in result["checks"]}
        for index, (key, (kind, theirs)) in enumerate(own.items()):
            how = "agree"
            if outcomes[index]["outcome"] != "passed":
                unequal = differences(outcomes[index]["actual"], theirs, export)
                odd = [what for what, why in unequal.items() if why is None]
                excuses = " and ".join(sorted(set(filter(None, unequal.values()))))
                how = "differ" if odd or not excuses else f"agree but for {excuses}"
                if odd:
                    print(f"{label}: `{key}`: {shorten(odd[0], 200)}")
            counts[f"{kind} nodes that {how}"] += 1
    print(f"executions: {len(found)}, and {len(every) - len(found)} that lost data when saved")
    for what, count in sorted(counts.items()):
        print(f"  {what}: {count}")


if __name__ == "__main__":
    main()
