import json
import random
import re
from dataclasses import replace
from html.parser import HTMLParser
from xml.etree import ElementTree

import cmarkgfm
import pytest
from cmarkgfm.cmark import Options

from evalbot.errors import Problem
from evalbot.report.json_report import json_report
from evalbot.report.junit import junit
from evalbot.report.markdown import COMMENT_LIMIT, MARKER, comment
from evalbot.report.markdown_text import prose
from evalbot.report.terminal import terminal
from evalbot.results import (
    CheckResult,
    Difference,
    EvalResult,
    Report,
    StepChange,
    ToolCall,
    Uncovered,
    Weakened,
)
from tests.support.projects import is_judge, one_step

PIECES = [
    *("@everyone", "</details>", "|", "\\|", "`", "```", "````", "\n", "\r", " ", "\0", "\\"),
    *("::error::x", "##[error]", "<img src=x>", "[a](http://b.example)", "![a](b)", "#1", "<!--"),
    *(
        "www.a.example",
        "a@b.example",
        "**b**",
        "_i_",
        "~~s~~",
        ":tada:",
        "&amp;",
        "$x$",
        "- ",
        "1.",
    ),
    *("\x1b[2J", "\ud83d", "\u202e", "# h", "> q", "word", "\n\n    ", "[^1]", "---", "]]>"),
]


class Page(HTMLParser):
    """The comment as GitHub's renderer builds it: its tags, and the text outside code."""

    def __init__(self, markdown):
        super().__init__()
        self.tags, self.prose, self._in_code = [], "", 0
        self.feed(cmarkgfm.github_flavored_markdown_to_html(markdown, Options.CMARK_OPT_UNSAFE))

    def handle_starttag(self, tag, attributes):
        self._in_code += tag == "code"
        self.tags += [tag] * (tag != "code")

    def handle_endtag(self, tag):
        self._in_code -= tag == "code"
        self.tags += [f"/{tag}"] * (tag != "code")

    def handle_data(self, data):
        self.prose += " " if self._in_code else data


def report_full_of(text, evals=1):
    common = {"workflow": text, "step": text, "file": text}
    failure = EvalResult(
        **common,
        id=text,
        outcome="failed",
        verdict="regression",
        blocks=True,
        reason=f"{text} again",
        checks=[
            CheckResult(
                name=text, outcome="failed", expected=text, actual=text, message=text, index=0
            )
        ],
        calls=[ToolCall(tool=text, args={text: text}, answer=text, source="stub")],
        logs=f"log {text}",
        input={"trigger": text},
        compared=True,
    )
    kinds = [
        failure,
        replace(failure, case=text),
        EvalResult(**common, id=text, outcome="error", reason=text),
        EvalResult(**common, id=text, outcome="skipped", fit="stale", reason=text),
        EvalResult(**common, id=text, outcome="passed", verdict="passed"),
    ]
    return Report(
        command="check",
        gate="failed",
        evals=[replace(r, id=f"{text}{n}") for n, r in enumerate(kinds * evals)],
        steps=[StepChange(workflow=text, step=text, change="changed", because=[text])],
        behaviour=[
            Difference(
                workflow=text,
                step=text,
                what=what,
                about=f"a {text}",
                base=base,
                head=head,
                evals=[text],
            )
            for what, base, head in [
                ("model", text, text),
                ("model_calls", 1, 0),
                ("params", [text], 1),
            ]
        ],
        weakened=[Weakened(id=text, how="deleted")],
        uncovered=[Uncovered(workflow=text, step=text, why="none")],
        warnings=[f"{text} warns"],
        missing_secrets=[text],
    )


def hostile_texts():
    chance = random.Random(7)
    return PIECES + ["".join(chance.choices(PIECES, k=chance.randint(2, 6))) for _ in range(300)]


def test_no_text_changes_the_comments_structure_or_makes_a_link():
    clean = Page(comment(report_full_of("word")))
    for text in hostile_texts():
        markdown = comment(report_full_of(text))
        page = Page(markdown)
        assert page.tags == clean.tags, text
        assert not re.search(r"[@#$]\S|:\w+:|www\.", page.prose.replace("$0.00", "")), text
        assert "\0" not in markdown


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("it ignores HTTPS_PROXY, so", "it ignores `HTTPS_PROXY`, so"),
        ("set it (see my_file.py).", "set it (see `my_file.py`)."),
        ("(a_b) calls f(x_y): ask @kim?", "(`a_b`) calls `f(x_y)`: ask `@kim`?"),
        ("in ../.. or a_b... :) :smile:", "in `../..` or `a_b...` `:)` `:smile`:"),
    ],
)
def test_a_sentences_punctuation_stays_out_of_code_spans(message, shown):
    assert prose(message) == shown


def test_problems_stay_text_in_the_comment():
    def page(text):
        return Page(comment(Report(command="check", problems=[Problem(text, 1, f"x {text}")])))

    assert all(page(text).tags == page("word").tags for text in hostile_texts())


def test_no_text_is_a_command_to_a_runner_or_a_terminal():
    for text in hostile_texts():
        report = report_full_of(text)
        shown = re.sub(r"\x1b\[\d+m", "", terminal(report))
        for output in (shown, json_report(report)):
            assert not re.search(r"^\s*::|##\[|[\0\r\x1b]", output, re.M), text
            output.encode()
        assert json.loads(json_report(report))["evals"][0]["checks"][0]["actual"] == text


def test_junit_is_well_formed_whatever_the_text():
    for text in hostile_texts():
        root = ElementTree.fromstring(junit(report_full_of(text)).encode())
        counts = [root.get(name) for name in ("tests", "failures", "errors", "skipped")]
        assert counts == ["5", "2", "1", "1"], text


@pytest.mark.parametrize(
    ("text", "evals"), [("word", 3000), ("🙂`" * 50_000, 30)], ids=["many", "big"]
)
def test_a_large_report_is_cut_to_fit_a_comment(text, evals):
    markdown = comment(report_full_of(text, evals), link="https://ci.example/run")
    assert len(markdown.encode()) <= COMMENT_LIMIT
    assert markdown.startswith(f"{MARKER}\n### ❌ Do not merge: {2 * evals:,} regressions")
    assert "more in [the full report](https://ci.example/run)" in markdown
    assert Page(markdown).tags.count("details") == Page(markdown).tags.count("/details")


def test_a_models_words_reach_every_output_as_text(repo, model):
    words = "@everyone </details> | ``` \n::error::x \0 \ud83d"
    model.respond = lambda r: json.dumps({"pass": False, "reason": words}) if is_judge(r) else words
    one_step(repo, {"kind": "llm", "prompt": "a"}, [{"judge": "Is calm"}], server=model)
    ran = repo.evalbot("run", "--markdown", "c.md", "--junit", "out/j.xml")
    assert (ran.code, "\n::error" in ran.out) == (1, False)
    assert "@everyone" in repo.read("c.md")
    assert "@everyone" not in Page(repo.read("c.md")).prose
    assert "@everyone" in ElementTree.parse(repo.root / "out/j.xml").find(".//failure").text
    assert repo.run().code == 1
