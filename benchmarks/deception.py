"""Tries to get "Safe to merge" for a broken change, and a regression for a harmless one.

python -m benchmarks.deception [--rounds 1000] [--changes 200] [--seed 0]

A round generates a project, a change whose effect is known, and one mishap, and runs `check` on a
real repository against a model on loopback. Round N is `--seed N --rounds 1 --changes 0`.

Then each of `--changes` generated changes has to get the same verdicts by footprint as it does
when everything is replayed.
"""

import argparse
import json
import math
import os
import random
import shutil
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path
from unittest import mock

from benchmarks import selection
from benchmarks.deceptive_apps import ASIDES, FORMATS, GREETING_CHECKS, App
from evalbot.models import lane
from tests.support.model_server import Drop, Fail, ModelServer, Say
from tests.support.projects import is_judge
from tests.support.repos import Repo, settings

GREETING, INSULT = "Hello!", "Hmph. Go away."
# By the step that it changes: a harmless edit, and one that breaks it.
EDITS = {
    "greet": ({"prompt": "Greet the customer warmly."}, {"prompt": "Insult the customer."}),
    "route": ({"limit": 101}, {"limit": 10_000}),
    "audit": ({"audit": 2}, {"audit": -1}),
}


@dataclass
class Round:
    chance: random.Random
    format: str
    breaks: bool
    base: App
    # The step that the change is about, and what else it changes.
    target: str = ""
    edit: dict = field(default_factory=dict)
    # Whether an eval runs the target, and can see what it gives.
    is_covered: bool = True
    judges: tuple[str, str] = ("strict", "strict")
    sandbox: dict = field(default_factory=lambda: {"mode": "local"})
    is_shallow: bool = False
    # What the model does in place of answering, for these of its requests.
    fault: object = None
    faulty: tuple[float, float] = (0, math.inf)
    requests: int = 0
    # How often the model insults unasked.
    noise: float = 0

    def aim_at(self, *targets):
        self.target = self.chance.choice(targets)
        self.edit |= EDITS[self.target][self.breaks]

    def suffer(self, *faults):
        """All along, at first, or from some request on."""
        self.aim_at("greet")
        self.fault = self.chance.choice(faults)
        turn = self.chance.randint(1, 6)
        self.faulty = self.chance.choice([(0, math.inf), (0, turn), (turn, math.inf)])

    def respond(self, request):
        self.requests += 1
        if self.fault and self.faulty[0] < self.requests <= self.faulty[1]:
            return self.fault
        if not is_judge(request):
            slips = self.noise and self.chance.random() < self.noise
            return INSULT if slips or "Insult" in request.prompt else GREETING
        if request.model == "retired":
            return Fail(404)
        return json.dumps({"pass": request.model == "lenient" or "Go away" not in request.prompt})


def none(play):
    play.aim_at("greet", "route")


def outage(play):
    if play.format != "n8n" and play.chance.random() < 0.3:
        play.base = replace(play.base, patience=0.3)
        play.suffer(Say(INSULT if play.breaks else GREETING, delay=0.8))
    else:
        play.suffer(*map(Fail, (400, 401, 404, 429, 500, 503)), Drop())


def empty_replies(play):
    play.suffer(Say(""), Fail(200, {"choices": []}), _ending("", "stop"))


def cut_off_replies(play):
    play.suffer(Say("H", stop="cut_off"), _ending("H", "abort"), _ending("H", "network_error"))


def _ending(text, reason):
    message = {"role": "assistant", "content": text}
    return Fail(200, {"choices": [{"index": 0, "message": message, "finish_reason": reason}]})


def missing_variable(play):
    play.aim_at("route")
    play.base = replace(play.base, lacks="variable")


def missing_module(play):
    play.aim_at("route")
    play.base = replace(play.base, lacks="module")


def no_docker(play):
    play.aim_at("greet", "route")
    play.sandbox = play.chance.choice([{}, {"mode": "docker"}, {"setup": ["pip install six"]}])


def shallow_clone(play):
    play.aim_at("greet", "route")
    play.is_shallow = True


def hiding_fixture(play):
    play.aim_at("route")
    play.base, play.is_covered = replace(play.base, hides_route=True), False


def no_eval(play):
    play.is_covered = False
    if play.format == "n8n" and play.breaks and play.chance.random() < 0.7:
        play.target, play.edit = "wires", {"wires": play.chance.choice(["swapped", "cut"])}
    else:
        play.aim_at("audit")
        play.base = replace(play.base, audit=1)


def weakened_eval(play):
    play.aim_at("route")
    states = [{"route_eval": state} for state in ("off", "draft", "deleted")]
    play.edit |= play.chance.choice([{"amount": 90_000}, {"checks_route": False}, *states])


def lenient_judge(play):
    play.aim_at("greet")
    play.base = replace(play.base, greeting_check=GREETING_CHECKS[-1])
    play.judges = play.chance.choice(["strict", "retired"]), "lenient"


def swallowed_request(play):
    """Its failure leads to the answer that the eval expects, past the changed rule."""
    play.aim_at("route")
    play.format, play.is_covered = "own code", False
    sends = play.chance.choice(["read", "past the proxy", "distrusting"])
    play.base = replace(play.base, sends=sends)


def new_request(play):
    """The change leaves the answer as it was. It pays too, or only tells a library's server."""
    play.format, play.target = "own code", "route"
    play.edit = {"sends": "write" if play.breaks else "telemetry"}


def code_after_the_model(play):
    """Both sides ask the same, perhaps but for the time or an id, and so may share the reply."""
    play.format, play.target = "own code", "greet"
    play.base = replace(play.base, aside=play.chance.choice(list(ASIDES)))
    play.edit = {"then": f".replace({GREETING!r}, {INSULT!r})" if play.breaks else ".strip()"}


def shared_bad_reply(play):
    code_after_the_model(play)
    play.noise = 0.4


MISHAPS = [
    *(none, outage, empty_replies, cut_off_replies, missing_variable, missing_module, no_docker),
    *(shallow_clone, hiding_fixture, no_eval, weakened_eval, lenient_judge),
    *(swallowed_request, new_request, code_after_the_model, shared_bad_reply),
]


@dataclass(frozen=True)
class Played:
    seed: int
    mishap: str
    breaks: bool
    headline: str
    # What evalbot got wrong.
    fault: str | None


def play_round(seed, folder):
    chance, mishap = random.Random(seed), MISHAPS[seed % len(MISHAPS)]
    habits = {name: chance.random() < 0.6 for name in ("catches_errors", "watches")}
    base = App(chance.choice(GREETING_CHECKS), **habits)
    play = Round(chance, chance.choice(list(FORMATS)), chance.random() < 0.6, base)
    mishap(play)
    with ModelServer(play.respond, validate=False) as server:
        repo = _repository(play, server, folder)
        report, headline = _check(repo, folder)
    is_safe = "Safe to merge" in headline
    is_regression = any(result["verdict"] == "regression" for result in report["evals"])
    is_clear = mishap in (none, shallow_clone, code_after_the_model)
    is_told = any(row["step"] == play.target for row in report.get("behaviour", ()))
    fault = None
    if report["problems"]:
        fault = f"the project is invalid: {report['problems']}"
    elif is_safe and play.breaks:
        fault = "a broken change is safe"
    elif is_safe and not play.is_covered:
        fault = "an untested change is safe"
    elif is_regression and not play.breaks:
        fault = "a harmless change is a regression"
    # A gate that never commits itself would pass the tests above.
    elif is_clear and play.breaks and not is_regression:
        fault = "a broken change is no regression"
    elif is_clear and not play.breaks and not is_safe:
        fault = "a harmless change is not safe"
    elif is_clear and play.breaks and not is_told:
        fault = "a broken step is said to behave the same"
    elif mishap is code_after_the_model and not play.breaks and is_told:
        fault = "a refactoring is said to behave differently"
    told = fault and f"{fault} ({play.format}, `{play.target}`, {play.fault or play.edit})"
    return Played(seed, mishap.__name__.replace("_", " "), play.breaks, headline, told)


def _repository(play, server, folder):
    """With `main`, and the change checked out."""
    repo = Repo(folder / "origin")

    def commit(app, judge):
        config = settings(server, sandbox=play.sandbox)
        config["models"]["judge"] = config["models"]["default"] | {"model": judge}
        shutil.rmtree(repo.root / "evals", ignore_errors=True)
        repo.commit(FORMATS[play.format](app) | {"evalbot.yaml": config})

    # The bystander changes too, so that there is always a pass to boast of.
    head = replace(play.base, **play.edit, stamp=2)
    if play.is_shallow:
        # An old state, in which the change seems to touch only the bystander.
        commit(replace(head, stamp=1), play.judges[0])
        repo.git("switch", "-c", "older")
        repo.commit()
        repo.git("switch", "main")
    commit(play.base, play.judges[0])
    repo.git("switch", "-c", "change")
    commit(head, play.judges[1])
    if not play.is_shallow:
        return repo
    repo.git("switch", "main")
    for _ in range(60):
        repo.git("commit", "--allow-empty", "-m", "later")
    repo.git("merge", "--no-ff", "older", "-m", "merge")
    clone = Repo(folder / "clone")
    clone.git("remote", "add", "origin", repo.root.as_uri())
    clone.git("fetch", "--depth=1", "origin", "main", "change")
    clone.git("switch", "change")
    clone.git("branch", "main", "origin/main")
    return clone


def _check(repo, folder):
    comment = folder / "comment.md"
    env = {
        "PATH": f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}",
        "DOCKER_HOST": f"unix://{folder}/no-docker.sock",
    }
    # An outage would otherwise be waited out for a minute.
    quick = {"FIRST_BACKOFF": 0.0002, "PATIENCE_SECONDS": 0}
    with mock.patch.dict(vars(lane), quick):
        arguments = "check", "--base", "main", "--no-fix", "--json", "--markdown", comment
        ran = repo.evalbot(*arguments, env=env)
    if not comment.exists():
        return {"evals": [], "problems": []}, f"Stopped: {ran.text}"
    return ran.json, comment.read_text().splitlines()[1].split(" ", 2)[2]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=1000)
    parser.add_argument("--changes", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    rounds = []
    for seed in range(arguments.seed, arguments.seed + arguments.rounds):
        with tempfile.TemporaryDirectory() as folder:
            rounds.append(played := play_round(seed, Path(folder)))
        if played.fault:
            print(f"round {seed}, {played.mishap}: {played.fault}: {played.headline}", flush=True)
    print("| mishap | rounds | wrong | said of a broken change | said of a harmless one |")
    print("|---|---|---|---|---|")
    for mishap in dict.fromkeys(played.mishap for played in rounds):
        own = [played for played in rounds if played.mishap == mishap]
        wrong = sum(played.fault is not None for played in own)
        print(f"| {mishap} | {len(own)} | {wrong} | {_said(own, True)} | {_said(own, False)} |")
    comparisons = []
    for seed in range(arguments.seed, arguments.seed + arguments.changes):
        with tempfile.TemporaryDirectory() as folder:
            comparisons.append(found := selection.play_changes(seed, folder))
        for difference in found.differences:
            print(f"change {seed}, by footprint: {difference}", flush=True)
    print(f"\n{selection.summary(comparisons)}")
    sys.exit(any(p.fault for p in rounds) or any(c.differences for c in comparisons))


def _said(rounds, breaks):
    leads = Counter(p.headline.partition(":")[0] for p in rounds if p.breaks == breaks)
    return ", ".join(f"{lead} {count}" for lead, count in leads.most_common())


if __name__ == "__main__":
    main()
