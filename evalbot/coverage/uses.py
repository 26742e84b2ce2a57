"""Guesses what a text is for. The guess counts only for one that no replay sent to a model."""

import re
from collections.abc import Sequence

from evalbot.coverage.outline import Use, length_of, plain

# The fewest words that are taken for a text, for prose, and for a prompt wherever they stand.
SHORTEST, PROSE, LONG = 2, 6, 30

_PROMPT_NAME = re.compile(
    r"\b(prompts?|instructions?|system|persona|backstory|guidelines|preamble|few shots?"
    r"|(human|user|ai|chat) message|models generate)\b"
)
_INSTRUCTIONS_NAME = re.compile(r"instructions?|(system )?prompt|system( message)?|backstory")
_MESSAGE_NAME = re.compile(
    r"\b(errors?|exception|warn|warning|log|logger|logging|console|print|echo|help|usage|title"
    r"|detail|sql|execute|pattern|regex|compile|startswith|endswith|includes|replace|split)\b"
)
_DESCRIPTION_NAME = re.compile(r"\b(description|describe|annotated)\b")
_TOOL_NAME = re.compile(r"\b(tools?|functions?|parameters|input schema|agent|task)\b")
_INSTRUCTION = re.compile(
    r"\b(you are an?|you are the|you re an?|your (task|job|role|goal)|act as)\b"
    r"|^(always|never|do not|answer|respond|reply|summari[sz]e|classify|translate|extract)\b"
)
_SQL = re.compile(r"^(select .*\bfrom|insert into|update \w+ set|delete from|(create|alter) table)")


def words_of(name: str) -> str:
    return plain(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))


def takes_instructions(keyword: str) -> bool:
    return bool(_INSTRUCTIONS_NAME.fullmatch(words_of(keyword)))


def use_of(content: str, names: Sequence[str]) -> Use | None:
    """None for what is no text, such as a key or an address.

    `names` are those of the keywords, calls and variables that it is given to, nearest first.
    """
    length, words = length_of(content), plain(content)
    if length < SHORTEST:
        return None
    if _SQL.match(words):
        return "message"
    said = [words_of(name) for name in names]
    for name in said:
        if _MESSAGE_NAME.search(name):
            return "message"
        if _PROMPT_NAME.search(name):
            return "prompt"
        if _DESCRIPTION_NAME.search(name):
            return "tool" if any(map(_TOOL_NAME.search, said)) else "docs"
    if length >= LONG or (length > 2 and _INSTRUCTION.search(words)):
        return "prompt"
    return "prose" if length >= PROSE else "phrase"
