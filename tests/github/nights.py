"""Scheduled jobs, one after another, and what they leave on GitHub."""

import itertools
import json

from evalbot.spec.batches import NIGHT_CRON
from tests.support.github_events import sample
from tests.support.github_server import TOKEN
from tests.support.github_state import Token

# What the workflow that `init` writes grants.
NIGHTLY = dict.fromkeys(("contents", "issues", "pull-requests"), "write")
DRAFT = "name: greets\nexpect:\n  - {path: text, contains: hello}\n"
DRAFTS = "evalbot/drafts/chat"


class Nights:
    def __init__(self, github, job):
        self._github, self._job, self._runs = github, job, itertools.count(1)
        github.tokens[TOKEN] = Token(permissions=dict(NIGHTLY))

    def __call__(self, cron=NIGHT_CRON, run=None, **env):
        return self.run(self.start(cron), run, **env)

    def start(self, cron=NIGHT_CRON):
        event = sample("schedule", self._github.tip("main"))
        event.payload["schedule"] = cron
        return self._job(event)

    def run(self, started, run=None, **env):
        """A job that is run again has the same `run`."""
        return started.evalbot(GITHUB_RUN_ID=str(run or next(self._runs)), **env)

    def dispatch(self, on="main", **inputs):
        event = sample("workflow_dispatch", self._github.tip(on))
        event.payload |= {"ref": f"refs/heads/{on}", "inputs": inputs}
        return self.run(self._job(event))

    @property
    def issue(self):
        [issue] = self._github.issues.values()
        return issue

    def stored(self, start="nights/"):
        git = self._github.origin.git
        paths = git("ls-tree", "-r", "--name-only", "evalbot/data").splitlines()
        return [json.loads(git("show", f"evalbot/data:{p}")) for p in paths if p.startswith(start)]


def unevaluated(**prompts):
    """The workflow `chat`, with an example, and with model steps that have no eval."""
    steps = {
        key: {"kind": "llm", "prompt": f"{prompt} {{{{ trigger.name }}}}"}
        for key, prompt in prompts.items()
    }
    return {"workflows/chat.yaml": {"examples": [{"trigger": {"name": "you"}}], "steps": steps}}


def is_drafting(request):
    return "regression test" in (request.system or "")


def drafting(draft=DRAFT, reply="hello there"):
    return lambda request: draft if is_drafting(request) else reply
