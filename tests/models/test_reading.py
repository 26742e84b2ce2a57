import json
import random

import pytest

from evalbot.models.reply_text import json_in, without_thinking


@pytest.mark.parametrize(
    ("text", "data"),
    [
        (' {"a": 1}\n', {"a": 1}),
        ("42", 42),
        ('```json\n{"a": 1}\n```', {"a": 1}),
        ('Like {"a": 0}, but:\r\n```JSON\r\n{"a": 1}\r\n```\r\nDone.', {"a": 1}),
        ("```\ntrue\n```", True),
        ("```true\n```", True),
        ('```json{"a": 1}```', {"a": 1}),
        ('```json\n{"code": "```py```"}\n```', {"code": "```py```"}),
        ('Sure! {"a": {"b": "} \\" ]"}} Anything else?', {"a": {"b": '} " ]'}}),
        ("The list is [1, 2].", [1, 2]),
        ('For {name} [see 1] and [2], it is {"a": 1}', {"a": 1}),
        ('A 5" nail :-{ costs {"usd": 1}', {"usd": 1}),
        ('{"half": "\\ud83d", "whole": "\\ud83d\\ude42"}', {"half": "\ufffd", "whole": "🙂"}),
    ],
)
def test_json_is_found_in_a_reply(text, data):
    assert json_in(text) == data


@pytest.mark.parametrize(
    "text",
    [
        "",
        "No JSON, and 42 is only a word.",
        "NaN",
        '{"a": -Infinity}',
        '{"a": 1e999}',
        '{"a": 1} or {"a": 2}',
        '```json\n{"a": 1}\n``` or ```json\n{"a": 2}\n```',
        '{"cut": {"off": 1}, "her',
        '{"broken": nope, "inner": {"a": 1}}',
        "{'python': [1]}",
        "{javascript: [1]}",
    ],
)
def test_what_is_not_one_whole_json_value_is_none(text):
    assert json_in(text) is None


@pytest.mark.parametrize("piece", ["[", '{"a":', '{"', "{ ", "[1,]", "```", '["\\', "{a"])
def test_a_reply_that_loops_is_none(piece):
    assert json_in(piece * 100_000) is None


def test_any_object_is_found_among_any_words():
    rng = random.Random(1)
    for _ in range(300):
        value = {"text": "".join(rng.choices('{}[]"\\\n`: a', k=8)), "list": [{"n": rng.random()}]}
        before, after = (" ".join(rng.choices(["so", "{x}", '"', "]", "}"], k=4)) for _ in "ab")
        assert json_in(f"{before} {json.dumps(value)} {after}") == value


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("<think>a\nb</think>\n\nYes", "Yes"),
        ("<think>\na\n</think>Yes<think>b</think>, sir", "Yes, sir"),
        ("the template opened it\n</think>\n\nYes", "Yes"),
        ("<think>never finished", ""),
        (" Untouched \n", " Untouched \n"),
        ('{"why": "a stray </think> tag"}', '{"why": "a stray </think> tag"}'),
        ("Start with <think> and go on", "Start with <think> and go on"),
    ],
)
def test_thinking_is_removed(text, answer):
    assert without_thinking(text) == answer
