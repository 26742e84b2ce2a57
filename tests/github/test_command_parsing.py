"""What in a comment is a command."""

import pytest

from evalbot.bot.commands.parsing import Command, command_lines, parse
from evalbot.errors import UsageError

SHA = "c0ffee" * 6 + "1234"


@pytest.mark.parametrize(
    "body",
    [
        "> /eval apply",
        "> They wrote:\n/eval apply",
        "```\n/eval apply\n```",
        "````md\n```\n/eval apply\n```\n````",
        "~~~\n/eval apply",
        "    /eval apply",
        "`/eval apply`",
        "Type `this\n/eval apply` next",
        "<!--\n/eval apply\n-->",
        "Hidden <!--\n/eval apply -->",
        "<pre>\n\n/eval apply\n</pre>",
        "<blockquote>\n\n/eval apply\n\n</blockquote>",
        "- /eval apply",
        "Please /eval apply",
        "/evaluate this",
        "/evals/shop/three.yaml is wrong",
        "",
    ],
)
def test_this_holds_no_command(body):
    assert command_lines(body) == []


@pytest.mark.parametrize(
    ("body", "commands"),
    [
        ("/eval", [Command("help", [])]),
        ("> /eval apply\r\n\r\nNo:\r\n/eval Rerun  \r\nThanks", [Command("rerun", [])]),
        ("/eval rerun shop/*a* _b_", [Command("rerun", ["shop/*a*", "_b_"])]),
        (f"/eval fix --pr {SHA}", [Command("fix", [], SHA, to_pull_request=True)]),
        ("/eval repoint `a/b c` 'Set it'", [Command("repoint", ["a/b c", "Set it"])]),
        (
            "/eval ignore f123456\n/eval never",
            [Command("ignore", ["f123456"]), Command("never", [])],
        ),
    ],
)
def test_a_command_is_read_as_it_was_typed(body, commands):
    assert parse(command_lines(body)) == commands


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("/eval aply", "did you mean `/eval apply`"),
        ("/eval xyzzy", "`/eval help` lists them"),
        ("/eval fix --rp", r"Write it as `/eval fix \[--pr\] \[--no-revert\]`"),
        ("/eval apply later", "Write it as `/eval apply`"),
        ("/eval ignore 'a", "not closed"),
        ("/eval ignore a\n/eval apply", "`/eval apply` needs a comment of its own"),
    ],
)
def test_a_slip_is_explained(body, words):
    with pytest.raises(UsageError, match=words):
        parse(command_lines(body))
