"""A check that is written twice is read once, which must not show."""

from evalbot.spec.checks import Check
from evalbot.values import spelt, to_text


def test_values_that_python_finds_equal_stay_apart():
    values = [1, True, 1.0, spelt("1.00"), "1"]
    read = [Check.of({"equals": value}).given["equals"] for value in values]
    assert list(map(to_text, read)) == ["1", "true", "1.0", "1.00", "1"]


def test_each_use_has_its_own_turn():
    checks = [Check.of({"contains": "a"}).in_turn(turn, 0) for turn in (0, 1)]
    assert [check.turn for check in (*checks, Check.of({"contains": "a"}))] == [0, 1, None]
