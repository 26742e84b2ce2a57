"""Finds the commands in a comment."""

import itertools
import re
import shlex
from collections.abc import Iterator
from typing import NamedTuple

from evalbot.errors import UsageError
from evalbot.wording import suggestion


class CommandHelp(NamedTuple):
    arguments: str
    does: str


USAGE = {
    "rerun": CommandHelp("[SELECTOR…]", "checks again, past the cache"),
    "fix": CommandHelp(
        "[--pr] [--no-revert]", "looks for a fix; with `--pr`, opens it as a pull request"
    ),
    "apply": CommandHelp("", "commits the fix that is shown"),
    "update": CommandHelp("[SELECTOR…]", "accepts an intended change, and commits the evals"),
    "compare": CommandHelp("MODEL…", "replays all evals with other models, side by side"),
    "ignore": CommandHelp("EVAL…", "lets a failure pass until the eval or its step changes"),
    "wrong": CommandHelp("EVAL…", "says what to edit in a failing eval"),
    "repoint": CommandHelp("EVAL STEP", "follows a renamed step"),
    "recapture": CommandHelp("EVAL…", "gives a stale eval the fixtures of the latest run"),
    "retire": CommandHelp("EVAL…", "turns off a stale or orphaned eval"),
    "draft": CommandHelp("[STEP]", "drafts evals from recorded runs"),
    "accept": CommandHelp("EVAL…", "makes a draft count"),
    "discard": CommandHelp("EVAL…", "deletes a draft"),
    "dismiss": CommandHelp("STEP…", "proposes no eval for a step until it changes"),
    "never": CommandHelp("STEP…", "never proposes an eval for a step"),
    "help": CommandHelp("", "shows this"),
}
# These may share a comment, and then share a commit.
DECIDING = USAGE.keys() - {"rerun", "fix", "apply", "update", "compare", "draft", "help"}

_MOST_ARGUMENTS = {"apply": 0, "fix": 1, "draft": 1, "repoint": 2}
# So that the stars of a glob stay stars.
_NOT_READ = ["emphasis", "link", "image", "autolink", "escape", "entity", "lheading"]


class Command(NamedTuple):
    name: str
    arguments: list[str]
    # The commit that it is meant for, or the start of one.
    sha: str | None = None
    to_pull_request: bool = False
    may_revert: bool = True


def command_lines(body: str) -> list[str]:
    """The `/eval` lines of plain paragraphs: not those in a quote, a list, code or HTML."""
    return [line for line in _plain_lines(body) if re.match(r"/eval(\s|$)", line)]


def parse(lines: list[str]) -> list[Command]:
    commands = [_parse(line) for line in lines]
    for command in commands if len(commands) > 1 else ():
        if command.name not in DECIDING:
            raise UsageError(f"`/eval {command.name}` needs a comment of its own.")
    return commands


def _parse(line: str) -> Command:
    try:
        name, *words = shlex.split(line)[1:] or ["help"]
    except ValueError:
        raise UsageError("A quotation mark is not closed.") from None
    if (name := name.lower()) not in USAGE:
        hint = suggestion(name, USAGE).replace("`", "`/eval ", 1) or "; `/eval help` lists them."
        raise UsageError(f"There is no command `{name}`{hint}")
    # A decision's id can look like the start of a commit's.
    digits = "{7,64}" if name in ("rerun", "fix", "apply") else "{40,64}"
    sha = next((word for word in words if re.fullmatch(f"[0-9a-f]{digits}", word)), None)
    flags = {"--pr", "--no-revert"}.intersection(words if name == "fix" else ())
    arguments = [word for word in words if word != sha and word not in flags]
    has_too_many = len(arguments) > _MOST_ARGUMENTS.get(name, len(arguments))
    has_too_few = name == "compare" and not arguments
    if has_too_many or has_too_few or any(word.startswith("--") for word in arguments):
        raise UsageError(f"Write it as `{f'/eval {name} {USAGE[name].arguments}'.strip()}`.")
    return Command(name, arguments, sha, "--pr" in flags, "--no-revert" not in flags)


def _plain_lines(body: str) -> Iterator[str]:
    from markdown_it import MarkdownIt

    tokens = MarkdownIt("commonmark").disable(_NOT_READ).parse(body)
    html_quotes = 0
    for opening, token in itertools.pairwise(tokens):
        if opening.type == "html_block":
            tags = re.findall(r"<(/?)(?:blockquote|code|pre)\b", opening.content, re.I)
            html_quotes = max(0, html_quotes + tags.count("") - tags.count("/"))
        if opening.type == "paragraph_open" and opening.level == 0 and not html_quotes:
            text = ""
            for part in token.children or ():
                if part.type.endswith("break"):
                    text += "\n"
                elif part.type == "code_inline":
                    # An argument may be written as code, and a command may not.
                    if not text or text.endswith("\n"):
                        text += " "
                    text += shlex.quote(part.content)
                else:
                    text += part.content.replace("\n", " ")
            yield from text.split("\n")
