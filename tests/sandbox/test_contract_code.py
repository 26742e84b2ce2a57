"""What a function body sees, returns and throws, on every back end."""

from datetime import UTC, datetime

import pytest

from evalbot.errors import CannotEvaluate
from tests.sandbox.helpers import JAVASCRIPT, only

NOW = datetime(2024, 2, 29, 23, 30, 5, tzinfo=UTC)
STEPS = {"variables": {"steps": {"here": 1}}, "absent_steps": ("gone", "unread")}


def test_values_make_the_round_trip(box):
    value = {"text": 'é😀\n\u2028\0"\\', "items": [1, 2.5, None, False], "big": "x" * 300_000}
    assert box.value("return trigger", variables={"trigger": value}) == value
    assert box.sandboxes.backend == ("docker" if box.mode == "docker" else "local")


@pytest.mark.parametrize("code", ["", "return", "1 + 1"])
def test_returning_nothing_gives_null(box, code):
    assert box.value(code) is None


def test_a_variable_may_be_shadowed(box):
    code = "const steps = 2; return steps // done", "steps = steps + 1\nreturn steps # done"
    assert box.value(*code, variables={"steps": 1}) == 2


def test_multi_line_strings_are_unaltered(box):
    assert box.value("return `a\n b\n`", 'return """a\n b\n"""') == "a\n b\n"


def test_a_long_body_runs(box):
    assert box.value("a = 1\n" * 5000 + "return a") == 1


def test_an_error_is_one_line_with_the_line_in_the_body(box):
    js = "function f() {\n  throw new TypeError('two\\nlines')\n}\nf()"
    py = "def f():\n  raise TypeError('two\\nlines')\n\nf()"
    assert box.error(js, py) == "TypeError: two lines (line 2)"


def test_an_error_in_a_library_names_the_line_that_called_it(box):
    assert box.error("\n\nJSON.parse('{')", "import json\n\njson.loads('{')").endswith("(line 3)")


def test_a_syntax_error_names_its_line(box):
    error = box.error("a = 1\nb = = 2\nreturn a")
    assert error.startswith("SyntaxError")
    assert error.endswith("(line 2)")


@pytest.mark.parametrize(
    "code",
    [
        ("const a = {}; a.a = a; return a", "a = []; a.append(a); return a"),
        ("return {a: NaN}", "return {'a': float('nan')}"),
        ("return [new Set([1])]", "return [{1}]"),
        ("return () => 1", "return lambda: 1"),
    ],
)
def test_a_result_that_is_not_json_throws(box, code):
    assert box.error(*code).startswith("the result is not JSON")


def test_a_variable_that_is_not_json_is_not_the_steps_failure(box):
    with pytest.raises(CannotEvaluate, match="JSON"):
        box.run("return 1", variables={"inputs": float("inf")})


def test_half_an_emoji_comes_back_as_text_that_can_be_stored(box):
    assert box.value("return '😀😀'.slice(0, 3)", r"return '😀\ud83d'") == "😀\ufffd"


def test_output_goes_to_the_logs(box):
    js = "console.log('a', {b: 1}); console.error('é'); process.stdout.write('c'); throw 1"
    py = """import sys
print('a', '{"b":1}'); print('é', file=sys.stderr); sys.stdout.write('c'); 1 / 0"""
    assert box.run(js, py).logs == 'a {"b":1}\né\nc'


@pytest.mark.parametrize(
    "code",
    [
        ("return steps.gone === undefined", "return steps.get('gone') is None"),
        ("return !('gone' in steps)", "return 'gone' not in steps"),
        ("return !Object.hasOwn(steps, 'gone')", "return 'gone' not in steps.keys()"),
        (
            "try { steps['gone'].output } catch { return true }",
            "try: steps['gone']\nexcept KeyError: return True",
        ),
    ],
)
def test_an_absent_step_is_missing_and_its_read_is_noted(box, code):
    result = box.run(*code, **STEPS)
    assert (result.value, result.absent_steps_read) == (True, ("gone",))


def test_a_read_of_an_absent_step_is_noted_when_the_code_throws(box):
    result = box.run("return steps['gone']['output']", **STEPS)
    assert (result.status, result.absent_steps_read) == ("threw", ("gone",))


def test_copying_the_steps_reads_no_absent_one(box):
    js = "return [structuredClone(steps), {...steps}, steps]"
    py = "import copy\nreturn [copy.deepcopy(steps), {**steps}, steps]"
    result = box.run(js, py, **STEPS)
    assert (result.value, result.absent_steps_read) == ([{"here": 1}] * 3, ())


def test_now_holds_the_clock_in_utc_for_one_job(box):
    js = """const now = new Date();
return [Date.now() / 1000, now.toISOString().slice(0, 19), now.getHours(), Date().includes("2024"),
        now instanceof Date, new Date(0).getFullYear()]"""
    py = """import time
from datetime import date, datetime, timezone
agree = datetime.utcnow() == datetime.now(timezone.utc).replace(tzinfo=None)
return [time.time(), datetime.now().isoformat(), time.localtime().tm_hour, agree,
        date.today() == date(2024, 2, 29), datetime.fromtimestamp(0).year]"""
    assert box.value(js, py, now=NOW) == [NOW.timestamp(), "2024-02-29T23:30:05", 23, 1, 1, 1970]
    later = box.value("return Date.now() / 1000", "import time; return time.time()")
    assert later == pytest.approx(datetime.now(UTC).timestamp(), abs=3600)


def test_a_seed_gives_the_same_numbers_everywhere(box):
    code = "return Math.random()", "import random\nreturn random.random()"
    assert box.value(*code, seed=7) == box.pick(0.48071692395024, 0.32383276483316237)
    assert box.value(*code, seed=8) != box.value(*code, seed=7)


@only("python")
def test_python_sets_have_a_stable_order(box):
    assert box.value("import sys\nreturn sys.flags.hash_randomization") == 0


@only("python")
def test_python_may_use_the_standard_library(box):
    code = """from __future__ import annotations
from math import *
import asyncio, dataclasses, tempfile
@dataclasses.dataclass
class Point:
    x: int
async def point():
    return Point(floor(pi))
with tempfile.TemporaryDirectory() as folder, open(folder + "/a", "w") as file:
    file.write("é")
return [dataclasses.asdict(asyncio.run(point())), type(inputs) is dict]"""
    assert box.value(code, variables={"inputs": {}}) == [{"x": 3}, True]


@only(*JAVASCRIPT)
def test_javascript_has_timers_clones_and_base64(box):
    code = """const order = [];
setTimeout(() => order.push("late"), 20);
clearTimeout(setTimeout(() => order.push("never")));
setTimeout((word) => order.push(word), 0, "soon");
await new Promise((resolve) => setTimeout(resolve, 40));
const original = {list: [new Date(5)], map: new Map([[1, {}]])};
original.self = original;
const copy = structuredClone(original);
return [order, copy.self === copy, copy.list instanceof Array, +copy.list[0],
        copy.map.get(1) !== original.map.get(1), atob(btoa("hi"))]"""
    assert box.value(code, now=NOW) == [["soon", "late"], True, True, 5, True, "hi"]


@only(*JAVASCRIPT)
def test_an_error_in_a_timer_fails_the_job(box):
    code = "setTimeout(() => { throw new Error('late') }); await new Promise(() => {})"
    assert box.error(code) == "Error: late (line 1)"


@only(*JAVASCRIPT)
def test_fetch_points_to_tools(box):
    assert "tools.call" in box.error("await fetch('/')")


NEEDS_NODE = {
    "new URL('http://a.example/?q=1').searchParams.get('q')": "1",
    "String(new URLSearchParams({a: 'b c'}))": "a=b+c",
    "new TextDecoder().decode(new TextEncoder().encode('é'))": "é",
    "Buffer.from('hi').toString('hex')": "6869",
    "await require('node:timers/promises').setTimeout(5, 'done')": "done",
    "(1234.5).toLocaleString('en-US')": "1,234.5",
    "'a'.localeCompare('B')": -1,
    "new Intl.DateTimeFormat('en-US').format()": "2/29/2024",
    "require('vm').runInThisContext('new Date().getFullYear()')": 2024,
    "[Buffer.alloc(1) instanceof Uint8Array, new Error() instanceof TypeError]": [True, False],
}


@only("node")
@pytest.mark.parametrize("expression", NEEDS_NODE)
def test_node_lends_its_own_objects(box, expression):
    assert box.value(f"return {expression}", now=NOW) == NEEDS_NODE[expression]


@only("node")
def test_an_error_from_node_is_an_instance_of_the_codes_own_type(box):
    assert box.value("try { new URL('') } catch (error) { return error instanceof TypeError }")


@only("quickjs")
@pytest.mark.parametrize("expression", NEEDS_NODE)
def test_what_quickjs_lacks_cannot_be_evaluated_even_if_caught(box, expression):
    with pytest.raises(CannotEvaluate, match=r"start Docker, or install Node"):
        box.run(f"try {{ return {expression} }} catch {{ return 'wrong' }}")
