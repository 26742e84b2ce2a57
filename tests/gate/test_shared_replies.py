"""Where both sides send the same requests they share the replies, and one sample decides."""

import asyncio
import itertools
import time
from datetime import UTC, datetime, timedelta

import pytest
from msgspec.structs import replace

from evalbot.engine.same_replies import code_broke_it
from evalbot.engine.trial import Side
from evalbot.models.tape import Tape, without_the_present
from tests.support.model_server import Fail, Say
from tests.support.noise import SAMPLES
from tests.support.projects import is_judge, one_step

YES = [{"contains": "yes"}]
ASK = "reply = models.generate('Well?')['text']\n"
AGAIN = "reply = models.generate('And ' + reply)['text']\n"
TIMED = "import datetime\nreply = models.generate(f'It is {datetime.datetime.now()}')['text']\n"


def check(repo, model, base, head, *flags, expect=YES, **options):
    for code in (base, head):
        repo.commit()
        one_step(repo, {"kind": "python", "code": code}, expect, server=model, **options)
    return repo.check("--no-fix", *flags)


def taken(ran):
    return [side["taken"] for side in ran.only["samples"].values()]


@pytest.mark.parametrize("ask", [ASK, TIMED])
@pytest.mark.parametrize(
    ("said", "head", "verdict"),
    [
        ("yes", "return reply.txet", "regression"),
        ("yes", "return reply[:1]", "regression"),
        ("yes", "return reply.strip()", "passed"),
        ("no", "return reply.strip()", "already_failing"),
        ("no", "return reply.txet", "regression"),
        ("no", "return 'yes'", "fixed"),
    ],
)
def test_one_request_decides(repo, model, ask, said, head, verdict):
    model.respond = [said, "something else"]
    ran = check(repo, model, ask + "return reply", ask + head, "--no-cache")
    assert (ran.only["verdict"], taken(ran), len(model.requests)) == (verdict, [1, 1], 1)


def test_a_head_that_throws_on_the_way_is_not_sampled_again(repo, model):
    model.respond = "yes"
    ran = check(repo, model, ASK + AGAIN + "return reply", ASK + "return reply.txet")
    assert (ran.only["verdict"], taken(ran), len(model.requests)) == ("regression", [1, 1], 2)


def test_the_same_replies_prove_a_fix(repo, model):
    model.respond = "yes"
    check(repo, model, ASK + "return reply", ASK + "return reply.txet")
    [fix] = repo.check().json["fixes"]
    assert (fix["fixes"], len(model.requests)) == (["w/e"], 1)


def test_a_base_that_was_lucky_in_a_further_request_proves_nothing(repo, model):
    first = itertools.chain(["no"], itertools.repeat("yes"))
    model.respond = lambda request: next(first) if request.prompt == "Well?" else "yes"
    ran = check(repo, model, ASK + AGAIN + "return reply", ASK + "return reply")
    assert (ran.only["verdict"], ran.code) == ("flaky", 0)


def test_a_bad_first_reply_does_not_hide_code_that_spoils_every_reply(repo, model):
    model.respond = ["no", "yes"]
    ran = check(repo, model, ASK + "return reply", ASK + "return reply[:1]")
    assert ran.only["verdict"] == "regression"


def test_a_reply_that_both_sides_throw_at_may_be_chance(repo, model):
    model.respond = ["no", "yes"]
    strict = ASK + "assert reply == 'yes'\nreturn reply"
    assert check(repo, model, strict, strict + ".strip()").only["verdict"] == "flaky"


def test_a_judges_slip_on_a_changed_output_is_no_regression(repo, model):
    verdicts = itertools.chain(["false"], itertools.repeat("true"))
    model.respond = lambda r: f'{{"pass": {next(verdicts)}}}' if is_judge(r) else "yes"
    ran = check(
        repo, model, ASK + "return reply", ASK + "return reply + '!'", expect=[{"judge": "Good"}]
    )
    assert (ran.only["verdict"], ran.code) == ("flaky", 0)


def test_the_same_output_is_judged_once(repo, model):
    model.respond = lambda request: '{"pass": false}' if is_judge(request) else "yes"
    sides = ASK + "return reply", ASK + "return reply.strip()"
    ran = check(repo, model, *sides, "--no-cache", expect=[{"judge": "Good"}])
    assert (ran.only["verdict"], len(model.requests)) == ("already_failing", 2)


def test_a_new_eval_is_not_red_for_one_bad_reply(repo, model):
    model.respond = ["no", "yes"]
    one_step(repo, {"kind": "python", "code": ASK + "return reply"}, [{"min": 0}], server=model)
    repo.commit()
    one_step(repo, {"kind": "python", "code": ASK + "return reply.strip()"}, YES, server=model)
    assert repo.check("--no-fix").only["verdict"] == "flaky"


@pytest.mark.parametrize(("again", "is_broken"), [("failed", True), ("passed", False)])
def test_luck_in_the_code_is_not_taken_for_a_regression(again, is_broken):
    def side(first, later):
        async def take(index, cache):
            return replace(SAMPLES[later], tape=Tape())

        return Side(take, [replace(SAMPLES[first], tape=Tape())])

    sides = side("failed", again), side("passed", "passed")
    assert asyncio.run(code_broke_it(*sides)) == is_broken


def test_a_request_that_is_made_twice_gets_both_replies(repo, model):
    model.respond = ["y", "es", "other"]
    twice = "return models.generate('Well?')['text'] + models.generate('Well?')['text']"
    ran = check(repo, model, twice, twice + " + ''", "--no-cache")
    assert (ran.only["verdict"], len(model.requests)) == ("passed", 2)


@pytest.mark.parametrize(
    ("on_base", "config"),
    [(Fail(401), {}), (Say("yes"), {"budget": {"per_run_tokens": 1200}, "concurrency": 1})],
)
def test_a_base_that_cannot_be_replayed_changes_no_verdict(repo, model, on_base, config):
    model.respond = lambda r: on_base if r.prompt == "Well?" else Say("yes", usage=(600, 500))
    head = "return models.generate('So?')['text']"
    ran = check(repo, model, ASK + "return reply", head, config=config)
    assert (ran.only["verdict"], taken(ran), ran.code) == ("passed", [1, 0], 0)


@pytest.mark.parametrize(("behaviour", "asked"), [(True, ["new", "old"]), (False, ["new"])])
def test_a_passing_eval_costs_the_base_one_sample_once(repo, model, behaviour, asked):
    model.respond = "yes"
    sides = (f"return models.generate('{prompt}')['text']" for prompt in ("old", "new"))
    assert check(repo, model, *sides, config={"behaviour": behaviour}, repeat=1).code == 0
    assert repo.check().code == 0
    assert [request.prompt for request in model.requests] == asked


def test_only_the_present_is_blanked():
    now = datetime.now(UTC)
    deadline = (now + timedelta(hours=1)).isoformat()
    text = f"{now.isoformat()} {now:%Y-%m-%d %H:%M}, {deadline} 2024-13-45T99:00"
    assert (
        without_the_present(text, time.time()) == f"<now>+00:00 <now>, {deadline} 2024-13-45T99:00"
    )
