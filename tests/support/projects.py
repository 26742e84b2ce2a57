"""Small projects of one workflow, `w`, for tests that are about one step or one check."""

import json

from tests.support.repos import settings


def returning(value):
    """A step whose output is `value`."""
    return {"kind": "python", "code": f"import json\nreturn json.loads({json.dumps(value)!r})"}


def one_step(repo, step, expect, *, server=None, config=None, before=None, **eval_keys):
    """Writes the step `s`, after the steps in `before`, and its eval `e`."""
    return repo.write(
        {
            "evalbot.yaml": settings(server, **config or {}),
            "workflows/w.yaml": {"steps": (before or {}) | {"s": step}},
            "evals/w/e.yaml": {"step": "s", "expect": expect, **eval_keys},
        }
    )


def outcomes(result):
    return [check["outcome"] for check in result["checks"]]


def is_judge(request):
    return "Rubric:" in request.prompt
