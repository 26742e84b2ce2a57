"""Calls from the code to its host, on every back end."""

import pytest

from evalbot.sandbox import execution
from tests.sandbox.helpers import JAVASCRIPT, RecordingHost, only


@pytest.fixture
def host():
    return RecordingHost()


def test_calls_reach_the_host_with_and_without_their_last_argument(box, host):
    py = """score("a", 1); score("b", 0.5, "why")
tools.call("bare"); models.generate("bare")
return [(tools.call("t", {"n": 1})), (models.generate("p", {"model": "m"}))]"""
    js = py.replace("(tools", "(await tools").replace("(models", "(await models")
    assert box.value(js, py, host=host) == [{"echo": {"n": 1}}, {"text": "P"}]
    assert host.calls == [
        ("a", 1, None),
        ("b", 0.5, "why"),
        ("bare", {}),
        ("bare", {}),
        ("t", {"n": 1}),
        ("p", {"model": "m"}),
    ]


def test_a_large_answer_arrives_whole(box, host):
    code = "return tools.call('t', 'é'.repeat(500000))", "return tools.call('t', 'é' * 500000)"
    assert box.value(*code, host=host) == {"echo": "é" * 500_000}


def test_without_a_host_there_are_no_tools(box):
    assert "tools" in box.error("return tools.call('t')")


def test_a_failed_call_can_be_caught(box, host):
    js = "try { await tools.call('fails') } catch (error) { return error.message }"
    py = "try: tools.call('fails')\nexcept Exception as error: return str(error)"
    assert box.value(js, py, host=host) == "too many requests"


def test_an_uncaught_failure_names_the_line_of_the_call(box, host):
    error = box.error("\nreturn tools.call('fails')", host=host)
    assert error == "CallFailed: too many requests (line 2)"


def test_a_refused_score_fails_the_job_unless_it_is_caught(box, host):
    assert "already scored" in box.error("score('refused', 1)\nreturn 1", host=host)
    js = "try { await score('refused', 1) } catch { return 1 }"
    assert box.value(js, "try: score('refused', 1)\nexcept Exception: return 1", host=host) == 1


def test_wrong_arguments_are_the_codes_failure(box, host):
    assert "name as a string" in box.error("return tools.call(5)", host=host)
    assert host.calls == []


def test_a_broken_host_ends_the_job_whatever_the_code_catches(box, host):
    js = "try { await tools.call('breaks') } catch {}; await tools.call('next')"
    py = "try: tools.call('breaks')\nexcept BaseException: pass\ntools.call('next')"
    with pytest.raises(LookupError, match="the host broke"):
        box.run(js, py, host=host)
    assert host.calls == [("breaks", {})]
    assert box.value("return 1") == 1


def test_waiting_for_the_host_does_not_count_against_the_timeout(box):
    result = box.run("return tools.call('t')", host=RecordingHost(delay=0.8), timeout=0.5)
    assert result.status == "returned"


def test_the_clock_runs_again_after_a_call(box, host):
    code = "tools.call('t'); while (true) {}", "tools.call('t')\nwhile True: pass"
    assert box.run(*code, host=host, timeout=0.2).status == "timed_out"


def test_an_endless_loop_of_calls_ends(box, host, monkeypatch):
    monkeypatch.setattr(execution, "MAX_CALLS", 50)
    code = "while (true) tools.call('t')", "while True: tools.call('t')"
    assert "over 50 calls" in box.error(*code, host=host)


@only(*JAVASCRIPT)
def test_calls_in_promise_all_overlap(box):
    host = RecordingHost(delay=0.3)
    code = "return Promise.all([1, 2, 3].map((n) => tools.call('t', n)))"
    assert box.value(code, host=host) == [{"echo": 1}, {"echo": 2}, {"echo": 3}]
    assert host.most_in_flight == 3


@only(*JAVASCRIPT)
@pytest.mark.parametrize("ending", ["return 1", "throw 1"])
def test_calls_that_are_not_awaited_finish_in_order_before_the_job(box, ending):
    host = RecordingHost(delay=0.05)
    box.run(f"tools.call('a').then(() => tools.call('c')); tools.call('b'); {ending}", host=host)
    assert ([name for name, _ in host.calls], host.in_flight) == (["a", "b", "c"], 0)
