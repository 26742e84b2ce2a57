"""A fork's templates mean the same in their child process, and get no further than it."""

import resource
import sys
from pathlib import Path

import pytest

from evalbot import templates
from evalbot.errors import StepFailed
from evalbot.templates import isolation
from tests.github.files import asking, report_on
from tests.support.github_events import pull_request
from tests.support.repos import settings

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="forks are checked on Linux")

VARIABLES = {"inputs": {"rows": [{"n": 1}, {"n": 2}], "text": "Ünï <b>&amp;</b> words " * 3}}
ENDLESS = "{{ range(100000) | batch(1) | sum(start=[]) | batch(1) | sum(start=[]) | length }}"


def outcome(function, *arguments):
    try:
        return function(*arguments)
    except templates.MissingField as missing:
        return missing.key, id(missing.holder) if isinstance(missing.holder, dict) else None
    except (StepFailed, templates.BadTemplate) as error:
        return type(error), str(error), getattr(error, "line", None)


def test_results_and_faults_are_the_same_as_in_process():
    calls = [
        (templates.render_value, {"a": ["{{ inputs.rows }}", "{{ 'a\\n' }}!"]}, VARIABLES),
        (templates.is_true, "inputs.rows[1].n > 1", VARIABLES),
        (templates.render, "{{ inputs.rows[1].gone }}", VARIABLES),
        (templates.render, "{{ 1 / 0 }}", VARIABLES),
        (templates.render, "{{ inputs.text.__class__() }}", VARIABLES),
        (templates.check, "\n{{ input.text }}"),
        (templates.check, "{{ args }}", ["args"]),
    ]
    # A filter may import something, which the child can no longer open.
    names = sorted(filter(str.isidentifier, templates._jinja.filters.keys() - {"random"}))
    calls += [(templates.render, f"{{{{ inputs.text | {name} }}}}", VARIABLES) for name in names]
    here = [outcome(*call) for call in calls]
    with isolation.isolated_templates():
        assert [outcome(*call) for call in calls] == here


def test_the_child_has_no_environment_and_can_open_nothing(monkeypatch):
    monkeypatch.setenv("SHOP_KEY", "secret")
    with isolation.isolated_templates():
        with pytest.raises(templates.MissingField):
            templates.render("{{ env.SHOP_KEY }}", {"env": {"SHOP_KEY": "secret"}})
        child = isolation._child.get()._process
        assert Path(f"/proc/{child.pid}/environ").read_bytes() == b""
        assert resource.prlimit(child.pid, resource.RLIMIT_NOFILE) == (0, 0)
        with isolation.trusted_templates():
            assert templates.render("{{ env.KEY }}", {"env": {"KEY": "k"}}) == "k"
    assert child.poll() is not None


@pytest.mark.parametrize(
    ("source", "limit", "words"),
    [
        (ENDLESS, {"SECONDS": 0.3}, "more than 0.3 s"),
        ("{{ ('%*d' % (2000000000, 1)) | length }}", {}, "MemoryError"),
        ("{{ 'a'.ljust(2000000) }}", {"OUTPUT_MIB": 1}, "more than 1 MiB"),
    ],
    ids=["time", "memory", "output"],
)
def test_a_limit_fails_that_template_alone(monkeypatch, source, limit, words):
    with isolation.isolated_templates():
        with monkeypatch.context() as patch, pytest.raises(StepFailed, match=words):  # noqa: PT012
            for name, value in limit.items():
                patch.setattr(isolation, name, value)
            templates.render(source, {})
        assert templates.render("{{ 1 + 1 }}", {}) == "2"


def test_a_forks_endless_template_fails_its_eval(github, origin, command, model, monkeypatch):
    monkeypatch.setattr(isolation, "SECONDS", 1)
    origin.commit({"evalbot.yaml": settings(model)})
    event = pull_request(github, asking(ENDLESS), file="pull_request.opened.fork")
    assert command(f"/eval rerun {event.head}").code == 1
    assert "took more than 1 s" in report_on(github)
