"""A check knows which changed lines of the app ran, and which of its text reached a model."""

import json
import re

import pytest

from evalbot.bot.annotations import annotate
from evalbot.results import Report
from tests.coverage.shop import GREETS, REFUNDS, checked, lines, results, shop
from tests.support.apps import App

TWO_PROMPTS = '''
GREETING = "You greet customers warmly."
REFUND = """Handle the refund.
Refund at most 100 euros."""


def run(text):
    if "refund" in text:
        return ask(REFUND, text)
    return ask(GREETING, text)
'''


def edit(repo, *files):
    """Changes each `OLD`, so that a line's new text says what to expect of it."""
    for file in files:
        repo.replace(file, "OLD", "NEW")


def test_a_prompt_that_no_eval_sends_is_named_with_its_line(repo, model):
    app = shop(repo, model, TWO_PROMPTS)
    repo.replace("app.py", "100 euros", "900 euros")
    ran, comment = checked(app)
    row = {"file": "app.py", "tested": False, "lines": [5], "what": "prompt text"}
    assert (ran.json["coverage"], ran.code) == ([row], 0)
    assert "Not fully tested: prompt text in `app.py:5`" in comment.splitlines()[1]
    assert comment.count("at most 900") == 1
    assert [step["step"] for step in ran.json["uncovered"]] == ["s"]

    class Runner(list):
        def annotate(self, level, message, title, **place):
            self.append((level, title, place))

    annotate(annotations := Runner(), Report.model_validate(ran.json))
    place = {"file": "app.py", "line": 5, "endLine": 5}
    assert annotations == [("warning", "Untested prompt text", place)]


@pytest.mark.parametrize(
    ("old", "new", "sends", "tested"),
    [
        (" Refund at most 100 euros.", "", False, False),
        ("Refund at most 100 euros.", "Greet them warmly.", False, False),
        (" Refund at most 100 euros.", "", True, True),
    ],
)
def test_an_unsent_prompt_is_not_tested_by_coming_to_look_like_a_sent_one(
    repo, model, old, new, sends, tested
):
    source = """
    GREETING = "You are a shop's helper. Never give a discount. Greet them warmly."
    REFUND = "You are a shop's helper. Never give a discount. Refund at most 100 euros."

    def run(text):
        return ask(REFUND if "refund" in text else GREETING, text)
    """
    app = shop(repo, model, source, GREETS, *[REFUNDS] * sends)
    repo.replace("app.py", old, new)
    assert results(checked(app)[0]) == {("app.py", "prompt text"): tested}


AGENTS = """
import prompts
from prompts import GREETING


def booking_instructions():
    return "Book the next flight that has a seat."


greeter = dict(instructions=GREETING, tools=["OLD"])
refunder = dict(instructions=prompts.REFUND, tools=["OLD"])  # miss
booker = dict(
    instructions=booking_instructions,
    model="OLD",  # miss
)
porter = dict(
    instructions=("Find the lost bag, " "and say where it is."),
    guardrails=["OLD"],  # miss
)
guard = dict(system_prompt="Watch out for a jailbreak.", model="OLD")
computed = dict(instructions=GREETING.upper(), model="OLD")
greeter.update(handoff="OLD")
refunder.update(handoff="OLD")  # miss


def run(text, booking_instructions="x"):
    own = dict(instructions=booking_instructions, model="OLD")
    return ask(greeter["instructions"] + guard["system_prompt"], text)
"""


def test_an_agents_settings_are_tested_only_if_its_instructions_were_sent(repo, model):
    prompts = 'GREETING = "You are a greeter of ours."\nREFUND = "You are the one who refunds."\n'
    app = shop(repo, model, AGENTS, files={"prompts.py": prompts})
    edit(repo, "app.py")
    ran, comment = checked(app)
    assert_only_marked_lines_are_untested(repo, ran, "app.py")
    assert "no eval ran the agent that it sets up" in comment


def test_it_blocks_if_the_gate_says_so_until_an_eval_sends_it(repo, model):
    app = shop(repo, model, TWO_PROMPTS, gate={"uncovered": "fail"})
    repo.replace("app.py", "100 euros", "900 euros")
    ran, comment = checked(app)
    assert ran.code == 1
    assert "Do not merge: untested prompt text in `app.py:5`" in comment
    app.write(GREETS, REFUNDS)
    ran, comment = checked(app)
    assert (ran.code, results(ran)) == (0, {("app.py", "prompt text"): True})
    assert "Safe to merge" in comment


def test_shards_add_up_to_what_one_check_says(repo, model, tmp_path):
    source = TWO_PROMPTS + 'UNUSED = "You are a pirate, so talk like one."\n'
    app = shop(repo, model, source, GREETS, REFUNDS, gate={"uncovered": "fail"})
    for old, new in (("100", "900"), ("warmly", "briefly"), ("pirate", "poet")):
        repo.replace("app.py", old, new)
    whole, _ = checked(app)
    for index in (1, 2):
        ran, comment = checked(app, "--shard", f"{index}/2")
        assert (ran.code, "untested" in comment) == (0, False)
        (tmp_path / f"{index}.json").write_text(ran.out)
    merged = repo.evalbot("merge", "--json", tmp_path / "1.json", tmp_path / "2.json")
    assert (merged.code, merged.json["coverage"]) == (1, whole.json["coverage"])
    assert lines(repo, merged, False) == ['UNUSED = "You are a poet, so talk like one."']


STRINGS = r'''
import logging, re, textwrap
from string import Template

SHARED = "Answer in the customer's OLD language, and keep it short."
GREETING = textwrap.dedent("""\
    Greet the customer.
      Say "OLD hello" and\tsmile, {name}.
    Keep to the OLD house style in all that you say.
""")
REFUND = """Handle the refund.
    Keep to the OLD house style in all that you say.  (miss)
""".replace("(miss)", "")
JOINED = (
    "Use plain words, "
    'and OLD short sentences. '
) + "Never say OLD sorry."
RULES = {
    "greet": "Smile at the OLD customer.",
    "refund": "Check the OLD order first.",  # miss
}
SWAPPED = "Call them CUSTOMER, in the OLD way.".replace("CUSTOMER", "Ada")
JAPANESE = "OLDのお客様には丁寧に挨拶してください。"
UNUSED = "Two working days is the OLD time that a refund takes."  # miss
LIMIT = len("OLD")
QUERY = "SELECT id, total FROM OLD_orders WHERE customer = ? ORDER BY id"
PATTERN = re.compile("please give me my OLD money back right now")


def run(text, vip=False):
    logging.debug("about to answer the OLD customer, who wrote %s", text)
    assert text, "a customer has to say something OLD before we answer"
    label = "not an OLD prompt"
    late_prompt = f"The OLD order of {text} is late."  # miss
    parts = [
        f"Today is OLD {len(text):>3} and {text!r} wrote.",
        "They wrote %s, in OLD words." % text,
        Template("It is $text who is OLD here.").substitute(text=text),
    ]
    tone = (
        "Be OLD and formal with them."  # miss
        if vip
        else "Be OLD and casual with them."
    )
    system = [SHARED, GREETING.format(name=text), JOINED, RULES["greet"], SWAPPED, JAPANESE, tone]
    return ask("\n".join(system + parts), text) + " Thank you for the OLD message, dear customer."
'''


def assert_only_marked_lines_are_untested(repo, ran, file):
    changed = [line.strip() for line in repo.read(file).split("\n") if "NEW" in line]
    assert lines(repo, ran, False, file) == [line for line in changed if "miss" in line]
    counted = [line for line in changed if not re.search("miss|aside", line)]
    assert lines(repo, ran, True, file) == counted


def test_text_is_tested_when_it_reaches_a_model_however_it_is_put_together(repo, model):
    app = shop(repo, model, STRINGS)
    edit(repo, "app.py")
    assert_only_marked_lines_are_untested(repo, checked(app)[0], "app.py")


CODE = '''
"""An OLD app (aside)."""
from os.path import (
    join as OLD_join,
)
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import OLD_types  # aside


class Order:
    total: "OLD" = 0


def called(
    text,
    OLD=1,
):
    """Its OLD docstring (aside)."""
    global OLD_count  # aside
    return max(
        len(text),
        len("OLD"),
    )


def idle(OLD=2):  # miss
    return 1


def run(text):
    # An OLD comment (aside).
    try:
        called(text)
    except KeyError as OLD:  # miss
        print("OLD")  # miss
    if text == "OLD":
        raise ValueError("the OLD text is refused")  # miss
    else:
        called("OLD")
    return ask("Greet.", text)


if __name__ == "__main__":
    run("OLD")  # aside
'''


def test_code_is_tested_by_the_statement(repo, model):
    app = shop(repo, model, CODE)
    edit(repo, "app.py")
    assert_only_marked_lines_are_untested(repo, checked(app)[0], "app.py")


def test_layout_docs_tests_and_files_out_of_reach_do_not_count(repo, model):
    others = dict.fromkeys(("README.md", "tests/test_app.py", "scripts/tidy.py"), "x = 'OLD'\n")
    app = shop(repo, model, TWO_PROMPTS, files=others)
    edit(repo, *others)
    repo.replace("app.py", "ask(REFUND, text)", "(ask(\n REFUND,  # why\n text,\n))")
    repo.replace("app.py", '"refund" in', "'refund' in").replace("app.py", "warmly", "gladly")
    ran, comment = checked(app)
    assert lines(repo, ran, True) == ['GREETING = "You greet customers gladly."']
    assert (lines(repo, ran, False), "Safe to merge" in comment) == ([], True)


FILES = """
import json, pathlib

TEXTS = {path.stem: path.read_text() for path in pathlib.Path("texts").glob("*.md")}
RULES = json.load(open("rules.json"))


def run(text):
    if "refund" in text:
        import refunds

        return ask(open("policy.txt").read(), text)
    return ask(TEXTS["greet"] + RULES["greet"], text + str(len(open("prices.csv").read())))
"""


def test_files_are_tested_when_loaded_and_their_prose_when_sent(repo, model):
    rules = {"greet": "Wish them an OLD day.", "refund": "Ask why they want their OLD money back."}
    files = {
        "refunds.py": "OLD = 1\n",
        "policy.txt": "An OLD policy.\n",
        "prices.csv": "name,price\nOLD,1\n",
        "texts/greet.md": "# Greeting\n\nSay hello in the OLD way, and ask how to help.\n",
        "texts/refund.md": "# Refunds\n\nSay sorry in the OLD way, and ask what went wrong.\n",
        "rules.json": rules | {"limit": "OLD"},
    }
    app = shop(repo, model, FILES, files=files)
    edit(repo, *files)
    ran, comment = checked(app)
    assert results(ran) == {
        ("refunds.py", "code"): False,
        ("policy.txt", "data"): False,
        ("prices.csv", "data"): True,
        ("texts/greet.md", "prompt text"): True,
        ("texts/refund.md", "prompt text"): False,
        ("rules.json", "prompt text"): False,
        ("rules.json", "data and prompt text"): True,
    }
    assert lines(repo, ran, False, "rules.json") == [
        '"refund": "Ask why they want their NEW money back.",'
    ]
    assert "no replay loaded this file" in comment


TOOLS = '''
import inspect


def tool(function):
    return function


@tool
def refund(order, OLD=0):
    """Sends the OLD money back.

    Returns:
        An OLD receipt (aside).
    """
    return 1 / len("OLD")  # miss


@tool
def cancel(order):
    """Cancels an OLD order (miss)."""
    return order


def described_as(description):
    return lambda function: description


@described_as(description="Looks up an OLD order.")
def look_up(order):
    return order


def run(text):
    refund("A-1")
    described = {"name": "refund", "description": inspect.getdoc(refund).split("Returns")[0]}
    return ask(look_up, text, [{"type": "function", "function": described}])
'''


def test_a_tools_docstring_is_prompt_text_and_a_stub_does_not_test_its_body(repo, model):
    app = shop(repo, model, TOOLS)
    app.settings["tools"] = {"payments.refund": {"patch": "app:refund"}}
    app.write(GREETS | {"stubs": {"payments.refund": [{"returns": 1}]}})
    repo.commit()
    edit(repo, "app.py")
    ran, comment = checked(app)
    assert_only_marked_lines_are_untested(repo, ran, "app.py")
    assert "a stub stands in for `refund`" in comment


@pytest.mark.parametrize(
    ("deleted", "result"),
    [
        ("Be brief.\n", {("app.py", "deleted prompt text"): True}),
        ("Ask for the receipt.\n", {("app.py", "deleted prompt text"): False}),
        ("        assert len(text) < 100\n", {("app.py", "deleted code"): False}),
        ("def unused():\n    return 1\n", {}),
    ],
)
def test_what_is_deleted_is_looked_for_on_the_base(repo, model, deleted, result):
    source = TWO_PROMPTS.replace('"You greet customers warmly."', '"""Greet them.\nBe brief.\n"""')
    source = source.replace("refund.\n", "refund.\nAsk for the receipt.\n")
    source = source.replace("text:\n", "text:\n        assert len(text) < 100\n")
    app = shop(repo, model, f"{source}def unused():\n    return 1\n")
    repo.replace("app.py", deleted, "")
    assert results(checked(app)[0]) == result


JAVASCRIPT = """
import {
  join as OLD_join,
} from "node:path";

const GREETING = `Greet the OLD customer,
  who has ${1 + 1} OLD orders.`;
const REFUND = "Handle the refund, " +
  "up to an OLD limit.";  // miss

function idle(text) {
  return text + "OLD";  // miss
}

export async function run({ text }) {
  // An OLD comment (aside).
  if (text === "OLD") {
    throw new Error("the OLD text is refused");  // miss
  } else {
    console.log("answering an OLD customer now, who is waiting");
  }
  const content = text.includes("refund") ? REFUND : GREETING;
  const reply = await fetch(`${process.env.OPENAI_BASE_URL}/chat/completions`, {
    method: "POST",
    headers: { "x-version": "OLD" },
    body: JSON.stringify({ model: "test", messages: [{ role: "user", content }] }),
  });
  return (await reply.json()).choices[0].message.content;
}
"""


def test_javascript_is_judged_as_python_is(repo, model):
    app = App(repo, "local").uses(model).javascript(JAVASCRIPT)
    app.write(GREETS)
    repo.commit()
    edit(repo, "app.mjs")
    assert_only_marked_lines_are_untested(repo, checked(app)[0], "app.mjs")


def test_another_language_is_not_observed(repo):
    app = App(repo, "local").command("sh answer.sh")
    app.write(GREETS)
    repo.commit({"answer.sh": "# It answers.\necho ok OLD\n"})
    edit(repo, "answer.sh")
    ran, comment = checked(app)
    assert (results(ran), ran.json["uncovered"]) == ({("answer.sh", "code"): None}, [])
    assert "Not observed: `answer.sh:2`" in comment


def test_a_run_covers_the_whole_app(repo, model, tmp_path):
    app = shop(repo, model, TOOLS + TWO_PROMPTS.replace("def run", "def other"))
    files = tmp_path / "lcov.info", tmp_path / "page.html"
    ran = repo.evalbot("run", "--lcov", files[0], "--html", files[1], env=app.env)
    assert ran.code == 0
    assert re.search(r"llm\.py +7 +100%", ran.out)
    assert "Offered and never called: `refund`" in ran.out
    source = repo.read("app.py").split("\n")
    record = files[0].read_text().split("end_of_record")[0]
    hits = {source[int(n) - 1].strip(): hit for n, hit in re.findall(r"DA:(\d+),(\d)", record)}
    assert (hits['refund("A-1")'], hits["return order"]) == ("1", "0")
    assert (record.startswith("SF:app.py\n"), "Returns:" in hits) == (True, False)
    marked = re.findall(r"<mark[^>]*>(.*?)</mark>", files[1].read_text())
    assert "Refund at most 100 euros." in marked
    assert "Sends the OLD money back." not in marked
    assert json.loads(repo.run(env=app.env).out)["coverage"] == []
