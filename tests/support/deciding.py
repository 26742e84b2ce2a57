"""Recorded runs and open decisions of a test repository."""

from evalbot.records.store.runs import Store
from evalbot.results.recorded import RecordedRun, RecordedStep


def record(repo, trigger=None, workflow="w", **steps):
    """Each step is its output, or a RecordedStep. Returns the run's id."""
    steps = {
        key: step if isinstance(step, RecordedStep) else RecordedStep(output=step)
        for key, step in steps.items()
    }
    run = RecordedRun(workflow=workflow, source="test", trigger=trigger or {}, steps=steps)
    Store(repo.root).save(run)
    return run.id


def pending(repo, kind=None):
    """By what each is about: an eval's id, or a step's key."""
    ran = repo.evalbot("decisions", "--json")
    assert ran.code == 0, ran.text
    return {d["eval"] or d["step"]: d for d in ran.json["decisions"] if kind in (None, d["kind"])}


def decide(repo, *arguments):
    ran = repo.evalbot("decide", *arguments)
    assert ran.code == 0, ran.text
    return ran
