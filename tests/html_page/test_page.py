"""`--html`, as Chromium shows it."""

import json
import shutil

import pytest

from tests.experiments.helpers import ASK, SAYS_OK, dataset
from tests.support.browser import Browser
from tests.support.model_server import Fail, Say, UseTools
from tests.support.projects import one_step, returning

HOSTILE = (
    '</script></pre></title>"\'><img src=x onerror="window.ran=1">'
    "<script>window.ran=1</script><!-- `<b id=x>` &lt;"
)


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    browser = Browser(tmp_path_factory.mktemp("profile"))
    yield browser
    browser.close()


@pytest.fixture
def page(repo, browser, tmp_path):
    """Runs a command with `--html`, and opens what it wrote."""
    path = tmp_path / "new folder" / "page.html"

    def page(*arguments, code=0, **options):
        ran = repo.evalbot(*arguments, "--html", path)
        assert ran.code == code, ran.text
        return browser.open(path, **options)

    yield page
    assert (browser.complaints, browser.requests) == ([], [path.as_uri()])


def test_results_come_worst_first_and_can_be_filtered_and_sorted(repo, model, page):
    dataset(repo, model, 4).write({"evals/w/gone.yaml": {"step": "gone", "expect": SAYS_OK}})
    replies = {"q1": Say("ok", usage=(900, 1)), "q2": "a zebra", "q3": Fail(400)}
    model.respond = lambda request: replies.get(request.prompt[-2:], "ok")
    shown = page("run", code=1)
    assert shown.texts("h1") == ["1 failed, 1 could not be evaluated, 2 passed, 1 skipped"]
    assert shown.texts(".badge") == ["failed", "error", "orphaned", "passed", "passed"]
    assert shown.awaited(".expected") == ['"ok"']
    assert shown.texts(".actual pre") == ['"a zebra"']
    assert shown.awaited(".event pre")[:2] == ["old q2", "a zebra"]

    shown.click(".chip", "passed")
    assert shown.texts(".opener") == ["w/e#q0", "w/e#q1"]
    shown.click("th button", "Cost")
    assert shown.texts(".opener") == ["w/e#q1", "w/e#q0"]
    shown.type("#search", "ZEBRA")
    assert shown.texts("#shown") == ["Nothing matches"]
    shown.click(".chip", "passed")
    assert shown.texts(".opener") == ["w/e#q2"]
    assert (shown.texts("td.input"), shown.texts(".note .output")) == (["q2"], ["a zebra"])
    shown.type("#search", " ")
    shown.value("byId('eval').value = 'w/gone', byId('eval').dispatchEvent(new Event('change'))")
    shown.click(".opener")
    assert "has no step `gone`" in shown.awaited(".reason")[0]


def test_a_check_has_base_and_head_side_by_side(repo, page):
    total = {"net": 12345678901234567890, "lines": list(range(20)), "free": True}
    one_step(repo, returning(total), [{"equals": total}]).commit()
    repo.write({"workflows/w.yaml": {"steps": {"s": returning(total | {"free": False})}}})
    shown = page("check", "--base", "HEAD", code=1)
    assert shown.texts("h1") == ["Do not merge: 1 regression"]
    assert shown.texts(".result .side") == ["1/1", "0/1"]
    base, head = shown.awaited(".event.output pre")
    assert (json.loads(base), json.loads(head)) == (total, total | {"free": False})
    assert shown.texts("del, ins") == ["true", "false"]
    assert shown.texts(".checks .outcome") == ["✓ passed", "✗ failed"]
    assert shown.texts(".checks .added")[-1] == '+   "free": false,'
    assert shown.texts(".fix summary") == ["Proven revert: fixes 1 of 1, breaks 0"]
    boxes = shown.value(
        "[...document.querySelectorAll('.event')].map((e) => [e.offsetLeft, e.offsetTop])"
    )
    assert (boxes[0][0] < boxes[1][0], boxes[0][1]) == (True, boxes[1][1])


def test_the_diff_of_two_runs_has_them_side_by_side(repo, model, page):
    model.respond = lambda request: "no" if request.prompt in ("old q0", "new q1") else "ok"
    dataset(repo, model, 3).run("--variant", "v", "--repeat", 2)
    shown = page("diff")
    assert shown.texts(".badge") == ["worse", "better", "passed"]
    assert shown.texts(".result .side") == ["2/2", "0/2", "0/2", "2/2", "2/2", "2/2"]
    assert shown.awaited(".event pre")[:4] == ["old q1", "new q1", "ok", "no"]
    assert shown.texts(".actual pre") == ['"ok"', '"no"']
    assert shown.texts("#totals td")[:3] == ["passes", "4/6 (67%)", "4/6 (67%)"]
    assert shown.texts(".detail .command")[0].startswith("evalbot trace diff evr_")


def test_a_grid_has_each_columns_output_and_can_be_filtered_by_column(repo, model, page):
    wrong = {("b", "old q1"): HOSTILE, ("a", "old q2"): "no"}
    model.respond = lambda request: wrong.get((request.model, request.prompt), "ok")
    dataset(repo, model, 3)
    shown = page("run", "--model", "a", "--model", "b", "--model", "c", code=1)
    assert shown.texts("th.side") == ["a", "b", "c"]
    assert shown.texts(".cell .output") == ["ok", HOSTILE, "ok", "no", "ok", "ok", "ok", "ok", "ok"]
    assert shown.texts("#columns tbody tr:first-child b") == ["66.7%", "66.7%", "100.0%"]
    shown.value("column.value = 'better 1', column.onchange()")
    assert shown.texts(".opener") == ["w/e#q2"]
    shown.click(".opener")
    assert shown.awaited(".event.reply pre") == ["no", "ok", "ok"]
    assert shown.value("window.ran") is None


def test_each_sample_has_its_own_transcript_with_its_tool_calls(repo, model, page):
    agent = {"kind": "agent", "prompt": "Find it", "tools": ["find"]}
    stubs, endings = {"find": {"returns": "here"}}, iter(["ok", "lost"])
    one_step(repo, agent, SAYS_OK, server=model, config={"tools": {"find": {}}}, stubs=stubs)
    model.respond = lambda r: next(endings) if r.tool_answers else UseTools(("find", {"q": 1}))
    repo.run("--repeat", 2)
    shown = page("show")
    assert shown.awaited(".event.reply pre") == ["asks for find", "lost"]
    assert shown.texts(".event.call pre") == ['find({"q": 1})\n→ "here"']
    shown.click(".sample.good")
    assert shown.awaited(".event.reply pre", "ok") == ["asks for find", "ok"]


def test_plots_follow_this_pages_cases_across_stored_runs(repo, model, page):
    dataset(repo, model, 2).write(
        {"evals/w/other.yaml": {"step": "s", "trigger": {"q": "x"}, "expect": [{"equals": 0}]}}
    )
    model.respond = Say("no", usage=(100, 0))
    assert page("run", code=1).texts("#trend") == []
    repo.run("w/other")
    model.respond = lambda request: Say("ok" if "q0" in request.prompt else "no", usage=(300, 0))
    shown = page("run", "w/e", "--no-cache", "--label", "second", code=1)
    marks = [title.split("\n") for title in shown.texts("circle title")]
    assert [mark[0] for mark in marks[:4]] == ["0%", "50%", "$0.0001", "$0.0003"]
    assert (len(marks), marks[1][1:3]) == (6, ["1 of 2 samples passed", "second"])
    heights = shown.value("[...document.querySelectorAll('circle')].map((c) => c.cy.baseVal.value)")
    assert heights[0] > heights[1]


def test_merged_shards_have_their_traces_only_where_they_ran(repo, model, page, tmp_path):
    one_step(repo, ASK, SAYS_OK, server=model, trigger={"q": "q"})
    files = [tmp_path / f"{n}.json" for n in (1, 2)]
    for n, file in enumerate(files, 1):
        file.write_text(repo.run("--shard", f"{n}/2").out)
    assert page("merge", *files).awaited(".event b") == ["user", "reply", "output"]
    shutil.rmtree(repo.root / ".evalbot")
    shown = page("merge", *files)
    assert shown.awaited(".event b") == ["output"]
    assert "trace is not here" in shown.texts(".replay")[0]


def test_a_conversation_can_be_read_as_a_chat(repo, model, page):
    said = iter(["Hello", "Bye"])
    model.respond = lambda request: next(said) if "PART" in request.system else "Welcome"
    scenario = {"prompt": "PART", "max_turns": 2}
    one_step(
        repo,
        {"kind": "llm", "prompt": "Help"},
        [{"present": True}],
        server=model,
        scenario=scenario,
    )
    shown = page("run")
    assert '"ended_by": "max_turns"' in shown.awaited(".event.output")[0]
    shown.click("button", "chat alone")
    shown.awaited("button", "whole trace")
    assert shown.texts(".event pre") == ["Hello", "Welcome", "Bye", "Welcome"]


def test_html_from_models_and_users_stays_text(repo, model, page):
    model.respond = HOSTILE + "\u202e"
    cases = [{"case_id": HOSTILE, "trigger": {"q": HOSTILE}}]
    one_step(repo, ASK, [{"name": HOSTILE, "equals": HOSTILE}], server=model, cases=cases).commit()
    repo.run("--label", HOSTILE)
    repo.evalbot("score", "@1", HOSTILE, HOSTILE, "--comment", HOSTILE)
    repo.run("--label", HOSTILE)
    for command in (["show", "@2"], ["diff"]):
        shown = page(*command)
        assert set(shown.awaited(".event.reply pre")) == {HOSTILE + "\\u202e"}
        assert shown.texts(".opener") == [f"w/e#{HOSTILE}"]
        assert set(shown.texts(".label")) == {HOSTILE}
        assert shown.value("[window.ran, document.querySelector('img, #x')]") == [None, None]
        assert shown.value("document.scripts.length") == 3


@pytest.mark.parametrize(
    ("files", "arguments", "code", "words"),
    [
        ({"evals/w/e.yaml": "stp: s"}, ["run"], 2, "evals/w/e.yaml:1"),
        ({}, ["run", "--dry-run"], 0, "planned"),
        ({}, ["check", "--base", "HEAD"], 0, "Nothing to test"),
        ({"evals/w/e.yaml": None}, ["check", "--base", "HEAD"], 0, "was weakened: deleted"),
    ],
)
def test_a_page_without_replays_says_why(repo, page, files, arguments, code, words):
    one_step(repo, returning(1), [{"equals": 1}]).commit()
    repo.write(files)
    assert words in page(*arguments, code=code).value("document.body.innerText")


def test_a_recorded_run_has_a_page_that_is_light_or_dark_and_fits_a_phone(repo, page):
    one_step(repo, returning("wide " * 50), [{"equals": 1}], before={"a": returning(7)})
    repo.evalbot("exec", "w")
    red = "Number(getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0])"
    assert page("show").value(red) > 200
    shown = page("show", scheme="dark", width=400)
    assert (shown.value(red) < 50, shown.awaited(".event pre")[0]) == (True, "7")
    assert shown.value("document.querySelector('.event').getBoundingClientRect().right") < 400
    shown.click("#theme")
    assert shown.value(red) > 200


def test_many_cases_are_paged_and_each_can_be_found(repo, page, tmp_path):
    report = one_step(repo, returning("x"), [{"equals": "x"}]).run().json
    [result] = report["evals"]
    report["evals"] = [result | {"case": f"c{n}", "output": f"said {n}"} for n in range(1_000)]
    (file := tmp_path / "large.json").write_text(json.dumps(report))
    shown = page("show", file)
    shown.click("#next")
    assert shown.texts("#shown") == ["51\N{EN DASH}100 of 1,000"]
    assert (len(shown.texts(".opener")), shown.texts(".opener")[0]) == (50, "w/e#c50")
    shown.type("#search", "c987")
    shown.click(".opener")
    assert shown.awaited(".event pre") == ['"said 987"']
