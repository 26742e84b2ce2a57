"""A repository whose workflow `w` has one own-code step, `s`."""

from tests.support.repos import settings


def python(**keys):
    return {"kind": "python", "call": "app.main:run", "watch": []} | keys


def javascript(**keys):
    return {"kind": "javascript", "call": "src/main.ts#run", "watch": []} | keys


def command(line, **keys):
    return {"kind": "command", "run": line, "watch": []} | keys


def project(step, files=None):
    return {
        "evalbot.yaml": settings(),
        "workflows/w.yaml": {"steps": {"s": step}},
        "evals/w/e.yaml": {"step": "s", "expect": [{"present": True}]},
    } | (files or {})


def because(repo, *arguments):
    """The files for which a check selects `s`."""
    report = repo.check("--dry-run", *arguments).json
    assert not report["problems"]
    files = [file for step in report["steps"] if step["step"] == "s" for file in step["because"]]
    assert bool(files) <= bool(report["evals"])
    return files


def dependencies(repo, step, files):
    """Those of `files` whose edit selects the step."""
    repo.commit(project(step, files))
    for name in files:
        with (repo.root / name).open("a") as file:
            file.write("\n")
    return set(because(repo))
