import pytest

from evalbot.errors import StepFailed
from evalbot.templates import MissingField, render, render_url, render_value

DATA = {"trigger": {"items": [1, "é"], "keys": None, "a-b": True, "map": {"x": "<y>"}, "7": "n"}}


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("{{ trigger.items }}", '[1, "é"]'),
        ("{{ trigger.keys }} {{ trigger['a-b'] }} {{ trigger[7] }}", "null true n"),
        ("{{ trigger.map | tojson }}", '{"x": "<y>"}'),
        ("{% for k, v in trigger.map.items() %}{{ k }}={{ v }}{% endfor %}", "x=<y>"),
        ("{{ trigger.map.get('no', 1) }} {{ trigger.map.keys() }}", '1 ["x"]'),
        ("{{ trigger.no.deeper | default('d') }}", "d"),
        ("{% if trigger.no.deeper %}a{% else %}b{% endif %}", "b"),
        ("{{ trigger.no or 'o' }}{{ 'c' if trigger.no }}", "o"),
        ("{{ trigger.items | map('string') }}", '["1", "é"]'),
        ("{{ ('{\"a\": 2}' | fromjson).a }}", "2"),
    ],
)
def test_data_renders_as_json(source, text):
    assert render(source, DATA) == text


@pytest.mark.parametrize(
    "expression",
    [
        *("trigger.no", "trigger.map.items", "trigger.no | upper", "trigger.no > 1"),
        *("[trigger.no]", "trigger.no | tojson", "trigger.items[5]", "trigger.no.strip()"),
        *("trigger.no ~ 'a'", "trigger.no | length", "trigger.map[trigger.no]"),
    ],
)
def test_a_missing_field_never_renders_as_nothing(expression):
    for evaluate in (render, render_value):
        with pytest.raises(MissingField):
            evaluate("{{ " + expression + " }}", DATA)


@pytest.mark.parametrize("expression", ["''.__class__", "trigger.items.append(1)", "1 / 0"])
def test_a_template_cannot_reach_python_or_change_data(expression):
    with pytest.raises(StepFailed):
        render("{{ " + expression + " }}", DATA)
    assert DATA["trigger"]["items"] == [1, "é"]


def test_one_whole_expression_keeps_its_type():
    value = {"a": "{{ trigger.items }}", "b": ["{{ 1 + 1 }}", "n={{ 2 }}", "{{ '3' }}"], "c": 4}
    assert render_value(value, DATA) == {"a": [1, "é"], "b": [2, "n=2", "3"], "c": 4}


def test_an_argument_stays_one_part_of_a_url():
    known = {"args": {"q": "a/b?c&d#e", "up": ".."}}
    for source in ("http://h/{{ args.q }}", "http://h/{{ args.q | urlencode | replace('x', '') }}"):
        assert "?" not in render_url(source, known)
    assert render_url("http://h/{{ args.q }}", known) == "http://h/a%2Fb%3Fc%26d%23e"
    with pytest.raises(StepFailed):
        render_url("http://h/a/{{ args.up }}/b", known)


@pytest.mark.parametrize(
    ("source", "says"),
    [
        ("{{ 'x' * 10 ** 10 }}", "more than 20,000,000"),
        ("{{ 9 ** (9 ** 9) }}", "too large"),
        ("{% for a in range(999) %}{{ 'x' * 999999 }}{% endfor %}", "more than 20,000,000"),
        ("{% set s = 'x' %}" + "{% set s = s ~ s %}" * 60, "more than 20,000,000"),
        (
            "{% set n = range(9999) %}{% for a in n %}{% for b in n %}{% endfor %}{% endfor %}",
            "turns",
        ),
        ("{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", "recursion"),
    ],
    ids=lambda text: text[:30],
)
def test_a_template_that_runs_away_is_stopped(source, says):
    with pytest.raises(StepFailed, match=says):
        render(source, DATA)


def test_a_loop_still_knows_its_length():
    source = "{% for n in trigger.items %}{{ loop.index }}/{{ loop.length }} {% endfor %}"
    assert render(source, DATA) == "1/2 2/2 "
