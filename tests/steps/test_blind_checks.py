"""A check that looks for something in a place or a type where it could never be does not pass."""

import pytest

from tests.support.projects import one_step, returning


@pytest.mark.parametrize(
    ("check", "outcome"),
    [
        ({"python": "return 'Hello' not in output"}, "error"),
        ({"javascript": "return !output.includes('Hello')"}, "error"),
        ({"python": "return {'text': 'Hello'} in output and len(output) == 1"}, "passed"),
        ({"javascript": "return output.includes(output[0]) && output.length === 1"}, "passed"),
    ],
    ids=str,
)
def test_a_text_is_not_sought_in_a_list_of_mappings(repo, check, outcome):
    result = one_step(repo, returning([{"text": "Hello"}]), [check]).run().only
    assert result["outcome"] == outcome
    assert outcome == "passed" or "output[0]" in result["reason"]


@pytest.mark.parametrize(("amount", "outcome"), [("100", "failed"), (100, "failed"), (9, "passed")])
def test_a_forbidden_call_does_not_slip_by_as_another_type(repo, amount, outcome):
    step = {"kind": "tool", "tool": "pay", "with": {"order": {"amount": amount}}}
    check = {"not_called": "pay", "with": {"order": {"amount": 100}}}
    assert (
        one_step(repo, step, [check], stubs={"pay": {"returns": 1}}).run().only["outcome"]
        == outcome
    )


@pytest.mark.parametrize("kind", ["contains", "matches"])
@pytest.mark.parametrize(("text", "outcome"), [("a refund now", "failed"), ("no", "passed")])
def test_a_forbidden_text_does_not_slip_by_for_its_last_line_break(repo, kind, text, outcome):
    check = {kind: {"$from": "expected"}, "not": True}
    one_step(repo, returning(text), [check], cases=[{"case_id": "a", "expected": "refund\n"}])
    assert repo.run().only["outcome"] == outcome
