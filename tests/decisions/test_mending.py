"""Evals that no longer fit, and drafts."""

import json

import pytest

from tests.support.deciding import decide, pending, record

EVAL = "evals/w/large.yaml"


def rename(shop, old, new):
    for spelling in (f"  {old}:", f'"{old}"', f"steps.{old}."):
        text = shop.read("workflows/w.yaml").replace(spelling, spelling.replace(old, new))
        shop.write({"workflows/w.yaml": text})


def fits(shop):
    return {result["fit"] for result in shop.evalbot("list", "--json").json["evals"]}


def test_one_repoint_mends_every_eval_after_a_rename(shop):
    others = {
        "evals/w/write.yaml": """
            step: write
            steps:
              price:  # from above
                output: {large: true}
            expect:
              - judge: "Names the price, as steps.price says: {{ steps.price.output.large }}"
            """,
        "evals/w/whole.yaml": """
            scope: workflow
            steps: {fetch: {output: {total: 1}}}
            expect: [{used_step: price}, {step_sequence: [price]}, {path: price, present: false}]
            """,
    }
    shop.commit(others)
    before = {path: shop.read(path) for path in (EVAL, *others)}
    rename(shop, "price", "cost")
    assert "`repoint`" in pending(shop, "stale")["w/write"]["why"]
    decide(shop, pending(shop, "orphaned")["w/large"]["id"], "repoint", "cost")
    assert (fits(shop), pending(shop)) == ({"current"}, {})
    for path, text in before.items():
        for spelling in ("step: price", "price:  #", "{{ steps.price", "[price]"):
            text = text.replace(spelling, spelling.replace("price", "cost"))
        assert shop.read(path) == text


CASE = {"case_id": "a", "steps": {"fetch": {"output": {"total": 150}}}}


@pytest.mark.parametrize(
    ("cases", "content"),
    [
        ([CASE], None),
        ("data/c.json", [CASE]),
        ("data/c.jsonl", json.dumps(CASE) + "\n\n"),
        ("data/c.csv", "case_id,steps.fetch.output.total\na,150\n"),
    ],
)
def test_repoint_reaches_the_cases(shop, cases, content):
    check = {"max_seconds": {"$from": "steps.fetch.output.total"}}
    shop.write({EVAL: {"step": "price", "cases": cases, "expect": [check]}})
    shop.write({cases: content} if content else {})
    rename(shop, "fetch", "get")
    decide(shop, "w/large", "repoint", "get")
    assert shop.run().only["outcome"] == "passed"


def test_repoint_follows_a_renamed_workflow(shop):
    before = shop.read(EVAL)
    shop.git("mv", "workflows/w.yaml", "workflows/shop.yaml")
    decide(shop, "w/large", "repoint", "shop")
    assert (shop.read("evals/shop/large.yaml"), fits(shop)) == (before, {"current"})


@pytest.mark.parametrize(
    ("more", "target", "message"),
    [
        ({}, [], "`repoint` needs the step"),
        ({}, ["costs"], "no step `costs`; did you mean `cost`?"),
        (
            {"evals/w/z.yaml": "step: &s price\nexpect: [{contains: *s}]\n"},
            ["cost"],
            "evals/w/z.yaml: cannot change `step`",
        ),
    ],
)
def test_a_repoint_that_cannot_be_made_changes_nothing(shop, more, target, message):
    rename(shop, "price", "cost")
    shop.commit(more)
    ran = shop.evalbot("decide", "w/large", "repoint", *target)
    assert (ran.code, message in ran.err, shop.git("status", "--short")) == (2, True, "")


def test_retire_turns_the_eval_off_and_keeps_it(shop):
    before = shop.read(EVAL)
    rename(shop, "price", "cost")
    decide(shop, "w/large", "retire")
    assert (shop.read(EVAL), pending(shop, "orphaned")) == (before + "enabled: false\n", {})


def test_recapture_takes_scrubbed_fixtures_from_the_latest_run_that_has_them(shop):
    stale = """
        step: write  # keep me
        inputs: {old: 1}
        stubs: {shop.get_order: {returns: 1}}
        expect: [{contains: large}]
        """
    shop.write({"evals/w/write.yaml": stale})
    shop.replace("workflows/w.yaml", "Large:", "{{ trigger.sender }}")
    assert "record one with `evalbot exec w`" in shop.evalbot("decide", "w/write", "recapture").err
    record(shop, {"sender": "older"}, price={"large": False})
    wanted = record(shop, {"sender": "a@shop.test", "unread": 1}, price={"large": True})
    record(shop, {}, price={"large": False})
    assert wanted in decide(shop, "w/write", "recapture").out
    assert shop.read("evals/w/write.yaml").splitlines() == [
        "step: write  # keep me",
        "trigger: {sender: person1@example.com}",
        "steps:",
        "  price: {output: {large: true}}",
        "stubs: {shop.get_order: {returns: 1}}",
        "expect: [{contains: large}]",
    ]
    assert fits(shop) == {"current"}


def test_an_eval_that_goes_stale_only_in_a_replay_is_raised_too(shop):
    shop.replace("workflows/w.yaml", "Large:", "{% if true %}{{ trigger.sender }}{% endif %}")
    fixtures = {"price": {"output": {"large": True}}}
    shop.write({"evals/w/e.yaml": {"step": "write", "steps": fixtures, "expect": [{"min": 1}]}})
    assert not pending(shop)
    shop.run("w/e")
    assert "trigger.sender" in pending(shop, "stale")["w/e"]["why"]


def test_accept_takes_the_flag_off(shop):
    before = shop.read(EVAL)
    shop.replace(EVAL, "step:", "draft: true\nstep:")
    decide(shop, pending(shop, "draft")["w/large"]["id"], "accept")
    assert shop.read(EVAL) == before


def test_discard_deletes_the_draft_and_holds_until_the_step_changes(shop):
    decide(shop.replace(EVAL, "step:", "draft: true\nstep:"), "w/large", "discard")
    assert not (shop.root / EVAL).exists()
    assert "price" not in pending(shop)
    assert "price" in pending(shop.replace("workflows/w.yaml", "100", "200"))
