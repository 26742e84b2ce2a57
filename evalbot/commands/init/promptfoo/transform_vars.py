"""`transformVars`, where it only sets variables to constants and to other variables."""

import re

from evalbot.commands.init.promptfoo.entry import Entry
from evalbot.json_text import parse_json

_TERM = (
    r"""'[^'\\]*'|"[^"\\]*"|`(?:[^`\\$]|\$\{vars\.\w+\})*`"""
    r"|vars\.\w+|-?(?:0|[1-9]\d*)(?:\.\d+)?|true|false"
)
# Only with a default, which it then gives.
_VARIABLE = r"process\.env\.\w+(?=\s*(?:\|\||\?\?))"
_PAIR = rf"(\w+)\s*:\s*({_TERM}|{_VARIABLE})(?:\s*(\|\||\?\?)\s*({_TERM}))?\s*(?:,\s*|(?=\}}))"
_OBJECT = re.compile(rf"(?:return\s*)?\(?\{{\s*(?:\.\.\.vars\s*,\s*)?((?:{_PAIR})+)\}}\)?;?")


def transformed(code: Entry, variables: dict[str, Entry]) -> dict[str, Entry] | None:
    """None if it has to be run."""
    if not (found := _OBJECT.fullmatch(str(code.value).strip())):
        return None
    in_texts = re.findall(r"\$\{vars\.(\w+)\}", found[1])
    if any(n not in variables or type(variables[n].value) not in (str, int) for n in in_texts):
        return None

    def text(name: re.Match[str]) -> str:
        return str(variables[name[1]].value)

    def term(written: str) -> Entry:
        if written.startswith("vars."):
            return variables.get(written.removeprefix("vars."), code.holding(None))
        if written.startswith("process."):
            code.note(f"`{written}` is taken to be unset, so the cases have its default")
            return code.holding(None)
        if written[0] == "`":
            return code.holding(re.sub(r"\$\{vars\.(\w+)\}", text, written[1:-1]))
        return code.holding(written[1:-1] if written[0] in "'\"" else parse_json(written))

    result = dict(variables)
    for name, first, operator, second in re.findall(_PAIR, found[1] + "}"):
        lacking = {"||": (None, "", 0), "??": (None,)}.get(operator, ())
        result[name] = term(second if term(first).value in lacking else first)
    return result
