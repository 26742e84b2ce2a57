"""Checks that a recorded output passes and an empty one fails, for a person to read and edit."""

import re
from collections.abc import Iterator

from evalbot.drafts.fullness import is_blank
from evalbot.matching.requests import has_arguments
from evalbot.records.requests import is_a_request
from evalbot.results import ToolCall
from evalbot.spec.checks import path_key
from evalbot.values import Json, JsonObject, is_number, leaves, to_json, to_text

MOST_CHECKS = 12
LONGEST_VALUE = 70
MOST_WORDS_IN_A_LABEL = 3
SAYS_SOMETHING = r"\S"


def exact_checks(output: Json, calls: list[ToolCall]) -> list[JsonObject]:
    """Checks of exact values, for a step that gives the same every time."""
    checks = list(_exact(output, ""))
    for tool in dict.fromkeys(call.tool for call in calls):
        made = [call for call in calls if call.tool == tool]
        args = made[0].args if isinstance(made[0].args, dict) else {}
        if is_a_request(made[0]):
            # The headers change with the client's version.
            args = {name: value for name, value in args.items() if value and name != "headers"}
        short = {name: value for name, value in args.items() if _is_short(value)}
        times = sum(not short or has_arguments(tool, call.args, short) for call in made)
        checks.insert(0, {"called": tool, **({"with": short} if short else {}), "times": times})
    return _fewest(checks)


def loose_checks(output: Json, calls: list[ToolCall], given: Json) -> list[JsonObject]:
    """Checks that another wording of the same answer would pass, for a step with a model in it."""
    facts = set(_facts(to_json(given)))
    if isinstance(output, dict) and {"text", "data"} <= output.keys():
        key = "data" if output["data"] and isinstance(output["data"], dict | list) else "text"
        checks = list(_loose(output[key], key, facts))
    else:
        checks = list(_loose(output, "", facts))
    return _fewest([*call_checks(calls, given), *checks])


def call_checks(calls: list[ToolCall], given: Json) -> list[JsonObject]:
    """One for each tool, with the arguments of its first call that a model cannot word freely.

    Those are the short ones that it took from what the step read, or from an earlier answer.
    """
    checks: dict[str, JsonObject] = {}
    known = [to_text(value) for _, value in leaves(given)]
    for call in (call for call in calls if not call.error):
        telling = {
            name: value
            for name, value in (call.args if isinstance(call.args, dict) else {}).items()
            if _is_taken_from(known, value)
        }
        checks.setdefault(call.tool, {"called": call.tool} | ({"with": telling} if telling else {}))
        known += (to_text(value) for _, value in leaves(call.answer))
    return list(checks.values())


def _is_taken_from(texts: list[str], value: Json) -> bool:
    if not (isinstance(value, str) or is_number(value)) or is_blank(value) or not _is_short(value):
        return False
    word = to_text(value)
    # Several plain words are a query, which may be put otherwise next time.
    if is_prose(word) or (" " in word and not (word.istitle() or _facts(word))):
        return False
    return any(re.search(rf"(?<!\w){re.escape(word)}(?!\w)", text) for text in texts)


def is_prose(text: str) -> bool:
    return len(text.split()) > MOST_WORDS_IN_A_LABEL


def failure_checks(error: str | None) -> list[JsonObject]:
    cause = _opening(error or "")
    return [{"status": "failed", "error": cause} if cause else {"status": "failed"}]


def _exact(value: Json, path: str) -> Iterator[JsonObject]:
    if isinstance(value, dict) and value:
        for key, item in value.items():
            yield from _exact(item, _below(path, key))
    elif isinstance(value, list) and not _is_short(value):
        yield _at(f"length({path or '@'})", equals=len(value))
        for position in sorted({0, len(value) - 1}):
            yield from _exact(value[position], f"{path}[{position}]")
    elif isinstance(value, str) and not _is_short(value) and value.strip():
        yield _at(path, contains=_opening(value))
    else:
        yield _at(path, equals=value)


def _loose(value: Json, path: str, facts: set[str]) -> Iterator[JsonObject]:
    if isinstance(value, dict) and value:
        for key, item in value.items():
            yield from _loose(item, _below(path, key), facts)
    elif isinstance(value, list) and value:
        yield _at(f"length({path or '@'})", min=1)
    elif is_number(value) and not isinstance(value, int):
        yield _at(path, present=True)
    elif not isinstance(value, str) or not value.strip():
        yield _at(path, equals=value)
    elif not is_prose(value) and _is_short(value):
        is_said = path in ("", "text")
        yield (
            _at(path, contains=value.strip(" \n.!") or value)
            if is_said
            else _at(path, equals=value)
        )
    elif repeated := [fact for fact in dict.fromkeys(_facts(value)) if fact in facts]:
        yield _at(path, contains_all=repeated[:3])
    else:
        yield _at(path, matches=SAYS_SOMETHING)


def _facts(text: str) -> list[str]:
    """Order numbers, codes and amounts, which a good answer repeats to the letter."""
    words = re.findall(r"\w+(?:[.-]\w+)*", text)
    return [w for w in words if 3 <= len(w) <= 40 and any(map(str.isdigit, w))]


def _fewest(checks: list[JsonObject]) -> list[JsonObject]:
    """Where some have to go, those that expect nothing go first. Calls come last."""
    telling = sorted(checks, key=lambda check: "equals" in check and is_blank(check["equals"]))
    kept = telling[:MOST_CHECKS]
    return sorted((check for check in checks if check in kept), key=lambda c: "called" in c)


def _at(path: str, **test: Json) -> JsonObject:
    return {"path": path, **test} if path else test


def _below(path: str, key: str) -> str:
    return f"{path}.{path_key(key)}" if path else path_key(key)


def _is_short(value: Json) -> bool:
    # In a check, a mapping with `$from` would mean a field of the case.
    return len(text := to_json(value)) <= LONGEST_VALUE and '"$from"' not in text


def _opening(text: str) -> str:
    line = text.strip().partition("\n")[0]
    return line if len(line) <= LONGEST_VALUE else line[:LONGEST_VALUE].rsplit(" ", 1)[0]
