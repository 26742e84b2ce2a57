"""Faults of GitHub, at any request of the check of a pull request that breaks an eval."""

import itertools
from contextlib import ExitStack
from functools import partial
from unittest.mock import patch

import github as pygithub

from tests.github.files import BASE, BROKEN, HARMLESS
from tests.support.faults.connections import WAYS, break_off
from tests.support.github_events import pull_request
from tests.support.github_server import GitHub
from tests.support.runner import Job

REFUSALS = {
    "500": (500, {}, b'{"message": "Server Error"}'),
    "502": (502, {}, b"<html>Bad gateway</html>"),
    "403": (403, {"Retry-After": "0"}, b'{"message": "A secondary rate limit"}'),
    "404": (404, {}, b'{"message": "Not Found"}'),
    "proxy's page": (200, {"Content-Type": "text/html"}, b"<html>Sign in</html>"),
}
# Of a check, with git's. A fault at a later one would not happen.
REQUESTS = 14


class FailingGitHub(GitHub):
    def __init__(self, origin, random):
        super().__init__(origin)
        self._random = random
        self.break_at((), None, False)

    def break_at(self, numbers, way, lands):
        """Counts requests from now, and from 0. One that `lands` takes effect all the same."""
        self._numbers, self._way, self._lands = numbers, way, lands
        self._count, self.broken = itertools.count(), []

    def _answer(self, http, data):
        if next(self._count) not in self._numbers:
            return super()._answer(http, data)
        self.broken.append(f"{http.command} {http.path}")
        if self._lands:
            answer = super()._answer(http, data)
        else:
            answer = 502, {}, b"<html>Bad gateway</html>"
        return REFUSALS.get(self._way) or break_off(http, self._way, *answer, self._random)


def short_waits():
    stack = ExitStack()
    stack.enter_context(patch("evalbot.bot.forge.PAUSE_SECONDS", 0))
    stack.enter_context(patch("evalbot.repo.repository.FETCH_SECONDS", 2))
    stack.enter_context(patch("github.Github", partial(pygithub.Github, timeout=1)))
    return stack


def forge_fails(rig, ways=tuple(REFUSALS)):
    choose = rig.random.choice
    rig.repo.commit(BASE)
    with FailingGitHub(rig.repo, rig.random) as github, short_waits():
        if rig.random.random() < 0.6:
            Job(rig.folder / "runner", github, pull_request(github, HARMLESS)).evalbot()
        event = pull_request(github, BROKEN)
        job, first = Job(rig.folder / "runner", github, event), rig.random.randrange(REQUESTS)
        way, lands = choose(ways), choose([True, False])
        github.break_at(range(first, first + choose([1, 1, 2, 3])), way, lands)
        done = job.evalbot()
        what = f"{way} at {github.broken}, {'after' if lands else 'before'} the effect"
        assert github.broken, f"no request {first}"
        assert done.code in (1, 3), f"{what}: {done.log}"
        assert "Traceback" not in done.log, f"{what}: {done.log}"
        assert (github.status(event.head) or {}).get("state") != "success", what
        assert len(github.comments) <= 1, what
        rig.outcomes["right" if done.code == 1 else "error"] += 1

        github.break_at((), None, False)
        assert job.evalbot().code == 1, what
        assert github.status(event.head)["state"] == "failure", what
        assert ["Do not merge" in comment["body"] for comment in github.comments] == [True], what


def forge_breaks_off(rig):
    forge_fails(rig, WAYS)
