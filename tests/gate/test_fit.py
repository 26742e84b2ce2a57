import pytest

from tests.support.projects import one_step, returning

BEFORE = {"a": returning(1), "b-c": returning(2)}
FIXTURES = {"steps": {"a": {"output": {"x": 1, "list": [{"y": 1}]}}}, "trigger": {"to": "b-c"}}
B = ['steps["b-c"]']


def template(source):
    return {"kind": "tool", "tool": "t", "with": {"text": f"<{source}>"}}


def project(repo, step):
    return one_step(repo, step, [{"status": "succeeded"}], before=BEFORE, **FIXTURES)


@pytest.mark.parametrize(
    ("step", "missing"),
    [
        (template("{{ steps.a.output.x }} {{ steps.a.status }}"), []),
        (template("{{ steps.a.output.z.deep }}"), ["steps.a.output.z.deep"]),
        (template("{{ trigger.n | upper }} {{ inputs.m }}"), ["inputs.m", "trigger.n"]),
        (template("{{ steps.a.output.list[1].y }}"), ["steps.a.output.list[1].y"]),
        (template("{{ artifacts.guide }}"), ["artifacts.guide"]),
        (template("{% for n in trigger.ns %}{% endfor %}"), ["trigger.ns"]),
        (template("{% if trigger.n > 1 %}{% endif %}"), ["trigger.n"]),
        (template("{{ steps['b-c'].output }}"), B),
        (template("{{ trigger.n | default('') }} {{ trigger.get('n') }} {{ trigger.n or 1 }}"), []),
        (template("{% if trigger.n is defined %}{{ trigger.n }}{% endif %}"), []),
        (template("{{ trigger.n.m if trigger.n }} {{ trigger.to.upper() }}"), []),
        (template("{% for trigger in [{'n': 1}] %}{{ trigger.n }}{% endfor %}"), []),
        (template("{# {{ steps['b-c'] }} #}"), []),
        ({"kind": "javascript", "code": "return steps['b-c']?.output"}, B),
        ({"kind": "javascript", "code": "const {a, 'b-c': b} = steps; return b"}, B),
        ({"kind": "javascript", "code": "// steps['b-c']\nreturn ['steps.z', steps.a.z]"}, []),
        ({"kind": "javascript", "code": "return [[1]].map(steps => steps.length)"}, []),
        ({"kind": "javascript", "code": "return {steps: {z: 1}}.steps.z"}, []),
        ({"kind": "python", "code": "return steps.get('b-c')"}, B),
        ({"kind": "python", "code": "# steps['b-c']\nreturn len(steps.keys())"}, []),
    ],
    ids=lambda value: str(value.get("code") or value["with"]) if isinstance(value, dict) else "",
)
def test_fit_is_known_without_a_replay(repo, step, missing):
    result = project(repo, step).evalbot("list", "--json").only
    assert (result["fit"], result["missing"]) == ("stale" if missing else "current", missing)
    assert repo.run().only["outcome"] == ("skipped" if missing else "passed")


@pytest.mark.parametrize(
    ("step", "missing"),
    [
        (template("{{ steps[trigger.to].output }}"), B),
        (
            template("{% for i in steps.a.output.list %}{{ i.z }}{% endfor %}"),
            ["steps.a.output.list[0].z"],
        ),
        (template("{% if 1 %}{{ steps.a.output.x.z }}{% endif %}"), ["steps.a.output.x.z"]),
        ({"kind": "javascript", "code": "return steps[trigger.to].output"}, B),
        ({"kind": "python", "code": "return steps[trigger['to']]"}, B),
    ],
)
def test_a_read_that_shows_at_run_time_is_stale_not_failed(repo, step, missing):
    assert project(repo, step).evalbot("list", "--json").only["fit"] == "current"
    ran = repo.run()
    assert (ran.only["fit"], ran.only["missing"]) == ("stale", missing)
    assert (ran.only["outcome"], ran.code) == ("skipped", 3)


@pytest.mark.parametrize(
    ("path", "step", "says"),
    [("w/e", "clasify", "did you mean `classify`?"), ("old/e", "classify", "did you mean `w`?")],
)
def test_an_orphan_names_its_likely_home(repo, path, step, says):
    repo.write(
        {
            "workflows/w.yaml": {"steps": {"classify": returning(1)}},
            f"evals/{path}.yaml": {"step": step, "expect": [{"equals": 1}]},
        }
    )
    result = repo.evalbot("list", "--json").only
    assert result["fit"] == "orphaned"
    assert says in result["reason"]
