"""Turns libyaml's complaints into the line, and the edit that mends it."""

import json
import re

import yaml

from evalbot.wording import shorten

# In `{path: items[0].id}` or `{matches: ^a{2}$}`, YAML takes the bracket for its own.
_BRACKETS_IN_FLOW = (
    r"""(?x)[{,]\s*(\w+):\ +(?!["'{\[])"""
    r"""((?:[^,{}\[\]]*(?:\[[^\]]*\]|\{[^}]*\}))+[^,{}\[\]]*?)\s*(?=[,}])"""
)
_HASH_IN_FLOW = r"""[{,]\s*\w+:(?! +["'])([^,{}\[\]]* #\w[^,{}\[\]]*)[,}]"""
_KEY_AND_VALUE = r"\s*(?:- +)?([\w.*-]+): +(.+?)\s*"
NO_BREAK_SPACE = "a no-break space stands where YAML needs an ordinary one; type it again"


def explain(error: yaml.YAMLError, text: str) -> tuple[int, str]:
    if isinstance(error, yaml.reader.ReaderError):
        line = text.encode().count(b"\n", 0, error.position) + 1
        return line, "holds a control character; remove it, or escape it inside double quotes"
    mark = getattr(error, "problem_mark", None)
    cause = getattr(error, "problem", None) or str(error)
    lines = text.split("\n")
    number = min(mark.line, len(lines) - 1) if mark else 0
    opened = getattr(error, "context_mark", None)
    if opened and opened.line < number and re.search("quoted|flow|key", error.context):  # type: ignore[attr-defined]
        number, cause = opened.line, f"{cause} {error.context}"  # type: ignore[attr-defined]
    for near in range(max(0, number - 1), number + 1):
        if re.search(r"^ *-?\xa0|^ *(- +)?[\w.-]+:\xa0", lines[near][:500]):
            return near + 1, NO_BREAK_SPACE
    hint = _hint(lines[number][:500], cause)
    return number + 1, f"not valid YAML: {cause}" + (f"; {hint}" if hint else "")


def _hint(line: str, cause: str) -> str | None:
    if re.match(r" *\t", line):
        return "indent with spaces, not tabs"
    if line.startswith("```"):
        return "remove the Markdown fence round it"
    if "Unicode" in cause:
        return "that is half of an emoji; type the emoji itself"
    if "escape" in cause:
        return "a backslash needs single quotes around the value, not double ones"
    if slip := re.search(_HASH_IN_FLOW, line):
        return cut_at_hash(slip[1].strip())
    if slip := re.search(_BRACKETS_IN_FLOW, line):
        return _with_quotes(slip[1], slip[2])
    if (slip := re.fullmatch(_KEY_AND_VALUE, line)) and _needs_quotes(slip[2]):
        return _with_quotes(slip[1], slip[2])
    return "check its indentation" if re.search("expected (key|'-')|not allowed", cause) else None


def _needs_quotes(value: str) -> bool:
    if value.startswith(("{{", "{%", "*", "@", "`", "%")):
        return True
    return ": " in value + " " and not value.startswith(("{", "[", '"', "'"))


def _with_quotes(key: str, value: str) -> str:
    return f"put the value in quotes: {key}: {quoted(value)}"


def cut_at_hash(value: str) -> str:
    return (
        f"`#` starts a comment; put the value in quotes: {quoted(value)}, "
        "or a space after the `#` of a comment"
    )


def quoted(value: str) -> str:
    return shorten(json.dumps(value, ensure_ascii=False), 120)
