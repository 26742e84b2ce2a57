"""Batches on a schedule, and their lines in the workflow that `init` writes."""

import subprocess
import sys
from datetime import UTC, datetime

import pytest
import yaml

from evalbot.bot.nightly import trigger as occasion
from evalbot.spec.batches import NIGHT_CRON
from tests.github import nights
from tests.github.files import asking
from tests.support.needs import has_actionlint
from tests.support.repos import settings

NIGHTLY = ".github/workflows/evalbot-nightly.yml"
MORNINGS = "30 8 * * *"
SMOKE = {"run": {"chat/hello": 3}, "schedule": MORNINGS}


@pytest.fixture
def night(github, job):
    return nights.Nights(github, job)


@pytest.fixture
def at(monkeypatch):
    return lambda day, hour: monkeypatch.setattr(
        occasion, "now", lambda: datetime(2026, 3, day, hour, tzinfo=UTC)
    )


@pytest.fixture
def with_batches(origin, model):
    model.respond = "hello"
    return lambda **batches: origin.commit(
        {"evalbot.yaml": settings(model, batches=batches, automatic=False)} | asking("Say hello")
    )


def test_a_batchs_line_starts_it_alone_once_a_tick_and_no_more_than_allowed(
    github, night, model, at, with_batches
):
    with_batches(smoke=SMOKE | {"max_count": 2})
    at(2, 9)
    assert (night(MORNINGS, run=1).outputs["passed"], len(model.requests)) == ("1", 3)
    assert night(MORNINGS, run=2).outputs == {"gate": "skipped"}
    # The same job again replays it, and is no further start.
    assert night(MORNINGS, run=1).code == 0
    assert (len(night.stored("batches")), night.stored()) == (1, [])

    at(3, 9)
    model.respond = "goodbye"
    assert (night(MORNINGS, run=3).code, github.issues) == (1, {})
    at(4, 9)
    assert night(MORNINGS, run=4).outputs == {"gate": "skipped"}

    model.respond = "hello"
    night(run=5)
    assert "| `smoke` | 0 | 1 |" in night.issue["body"]
    at(5, 4)
    assert (night(run=6).code, night.issue["state"]) == (0, "closed")


def test_the_night_starts_the_batches_that_have_come_due(night, model, at, with_batches):
    with_batches(
        smoke=SMOKE,
        own=SMOKE | {"schedule": NIGHT_CRON, "run": {"chat": 2}},
        yearly=SMOKE | {"schedule": "0 0 1 1 *"},
    )
    at(2, 4)
    assert (night().outputs["passed"], len(model.requests)) == ("2", 3)
    assert list(night.stored()[0]["batches"]) == ["smoke", "own"]


def test_where_the_event_names_no_line_there_is_still_one_night_a_day(night, at, with_batches):
    with_batches(smoke=SMOKE)
    stored = []
    for day, hour in ((2, 4), (2, 9), (2, 10), (3, 4)):
        at(day, hour)
        night(None)
        stored.append((len(night.stored()), len(night.stored("batches"))))
    assert stored == [(1, 0), (1, 1), (1, 1), (2, 1)]


def test_a_start_that_cannot_be_counted_is_not_made(github, night, model, with_batches):
    with_batches(smoke=SMOKE)
    github.fail("git/create", 403, times=9)
    done = night(MORNINGS)
    assert (done.code, model.requests) == (3, [])
    assert "`contents: write`" in done.said("warning")[0]


def test_init_writes_a_line_for_each_batch_that_github_can_schedule(repo):
    batches = {
        "smoke": SMOKE,
        "same": SMOKE,
        "berlin": SMOKE | {"schedule": "0 9 * jul mon-fri", "timezone": "Europe/Berlin"},
        "eager": SMOKE | {"schedule": "* * * * *"},
        "last": SMOKE | {"schedule": "0 0 L * *"},
        "manual": {"run": {"chat": 1}},
    }
    repo.write({"evalbot.yaml": settings(batches=batches)} | asking("Say hello"))
    said = repo.evalbot("init", "--action", f"octo-org/evalbot@{'a' * 40}").out
    written = yaml.safe_load(repo.read(NIGHTLY))
    assert written[True]["schedule"] == [
        {"cron": NIGHT_CRON},
        {"cron": MORNINGS},
        {"cron": "0 9 * jul mon-fri", "timezone": "Europe/Berlin"},
    ]
    assert written["jobs"]["night"]["permissions"] == nights.NIGHTLY
    assert [name for name in batches if f"`{name}` starts only" in said] == ["eager", "last"]
    assert "Allow GitHub Actions to create and approve pull requests" in said

    repo.write({"evalbot.yaml": settings(batches={"new": SMOKE | {"schedule": "@weekly"}})})
    assert 'add `- {cron: "0 0 * * 0"}`' in repo.evalbot("init").out

    schema = sys.executable, "-m", "check_jsonschema", "--builtin-schema", "vendor.github-workflows"
    subprocess.run([*schema, NIGHTLY], cwd=repo.root, check=True)
    if has_actionlint():
        subprocess.run(["actionlint", NIGHTLY], cwd=repo.root, check=True)
