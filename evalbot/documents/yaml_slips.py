"""YAML that is valid, and most likely says something other than its writer meant."""

import re
from collections.abc import Iterator

import yaml

from evalbot.documents.yaml_hints import NO_BREAK_SPACE, cut_at_hash, quoted
from evalbot.wording import shorten

# Their values are names, so a word after `#` is a comment.
_NAME_KEY = r"kind|step|scope|model|provider|mode|tool|call|path|cases|\w+_file"
_HASH = re.compile(r"( +)(#[^\s#].*)")
_COLON = re.compile(r"\s*:")
# As in a pattern (`\bword`), a Windows path (`C:\files`) or LaTeX (`\alpha`).
_CONTROL_ESCAPE = r"(?<!\\)(?:\\\\)*(\\(?:b|[aefv](?=[a-z])))"
_CURLY_QUOTES = "\u201c[^\u201c\u201d]*\u201d|\u2018[^\u2018]*\u2019"
# Text pasted from a web page. To YAML this space is a letter, so these would be other keys or text.
_SPACED_KEY = r"^-?\xa0|:\xa0|\xa0$"
_KEY_BEFORE_NO_BREAK_SPACE = r"\xa0|(-|[\w.-]+:)\xa0"
_DASH_BELOW = re.compile(r"\n *- +(.*)")
# Programs that write YAML wrap a longer text, at any space.
_WRAPPED_AT = 76
_THOUSANDS = r"(?<![\w./:,-])[1-9]\d{0,2}(,\d{3})+(?![\w/:-]|\.\d+\.|,\d)"
_CENTS = r"[$€£] ?\d+,\d\d\b|\b\d+,\d\d?\s?[$€£%]"
_NUMBER = r"0|-?[1-9][\d.]*"
# `in_scalar` finds nothing in a file without any of these.
SIGNS_IN_SCALARS = re.compile("[\\\\#\u201c\u2018]")


def in_scalar(node: yaml.ScalarNode, is_text: bool, key: str, source: str) -> str | None:
    """The slip in a scalar, if it has one. `key` is empty for an item of a list."""
    start, end = node.start_mark.index, node.end_mark.index
    if node.style == '"':
        return _control_escape(source[start:end])
    if node.style:
        return None
    if "\xa0#" in node.value:
        return f"{NO_BREAK_SPACE}, or put the text in quotes if the `#` is a part of it"
    if re.fullmatch(_CURLY_QUOTES, node.value):
        return f"curly quotes are part of the text; type straight ones: {quoted(node.value[1:-1])}"
    if not (found := _HASH.match(source, end)):
        return None
    is_word = found[2][1].isalpha()
    is_set_apart = len(found[1]) > 1 or not is_text or re.fullmatch(_NAME_KEY, key)
    if node.value and is_word and is_set_apart:
        return None
    if not re.match(r"#[\w{]", found[2]):
        return None
    return cut_at_hash(source[start : found.end()].strip())


def _control_escape(written: str) -> str | None:
    if "\\" not in written or not (found := re.search(_CONTROL_ESCAPE, written)):
        return None
    mended = written[1:-1].replace("'", "''").replace('\\"', '"').replace("\\\\", "\\")
    return (
        f"in double quotes, `{found[1]}` is a control character; "
        f"use single quotes: '{shorten(mended, 120)}'"
    )


def in_list(node: yaml.SequenceNode, key: str, source: str) -> Iterator[tuple[yaml.Node, str]]:
    """Find items that were run together, or cut in two."""
    plain = [item for item in node.value if isinstance(item, yaml.ScalarNode) and not item.style]
    if node.flow_style:
        for run in _digits_round_commas(plain):
            if message := _cut_number(run, key, source):
                yield run[0], message
        return
    for item in plain:
        found = _DASH_BELOW.search(source, item.start_mark.index, item.end_mark.index)
        if found and found.start() - source.rfind("\n", 0, found.start()) < _WRAPPED_AT:
            remedy = "put its dash under the others, or the whole text in quotes"
            yield item, f"`- {shorten(found[1], 40)}` is read as part of the item above; {remedy}"


def _digits_round_commas(items: list[yaml.ScalarNode]) -> list[list[yaml.ScalarNode]]:
    """Group the items that only a comma between two digits sets apart."""
    runs = [[item] for item in items[:1]]
    for item in items[1:]:
        last = runs[-1][-1]
        is_tight = last.end_mark.index + 1 == item.start_mark.index
        if is_tight and last.value[-1:].isdigit() and item.value[:1].isdigit():
            runs[-1].append(item)
        else:
            runs.append([item])
    return [run for run in runs if len(run) > 1]


def _cut_number(run: list[yaml.ScalarNode], key: str, source: str) -> str | None:
    """As in `[$1,500, free]`. `[100,200]` is two numbers, unless they are texts to search for."""
    start, end = run[0].start_mark.index, run[-1].end_mark.index
    written = source[start:end]
    others_are_spaced = source.endswith(", ", 0, start) or source.startswith(", ", end)
    has_text = not all(re.fullmatch(_NUMBER, item.value) for item in run)
    may_be_one = others_are_spaced or has_text or key.startswith("contains")
    if not (re.search(_CENTS, written) or (may_be_one and re.search(_THOUSANDS, written))):
        return None
    remedy = f"put it in quotes: {quoted(written)}, or a space after the comma"
    return f"a comma ends an item in brackets; {remedy}"


def in_entry(mapping: yaml.MappingNode, index: int, source: str) -> str | None:
    key, value = mapping.value[index]
    if "\xa0" in key.value and not key.style and re.search(_SPACED_KEY, key.value):
        return NO_BREAK_SPACE
    if mapping.flow_style and _lacks_colon(key, value, source):
        return _without_value(mapping, index, source)
    return None


def was_meant_as_block(key: yaml.Node, value: yaml.Node) -> bool:
    is_below = value.start_mark.line > key.start_mark.line
    return is_below and bool(re.match(_KEY_BEFORE_NO_BREAK_SPACE, value.value))


def _lacks_colon(key: yaml.Node, value: yaml.Node, source: str) -> bool:
    return value.value == "" and not _COLON.match(source, key.end_mark.index)


def _without_value(mapping: yaml.MappingNode, index: int, source: str) -> str | None:
    """Said once for a text that several commas have cut up."""
    entries, key = mapping.value, mapping.value[index][0]
    if found := re.fullmatch(r"([\w.-]+):(?!//)(\S.*)", key.value):
        return f"put a space after the colon: {found[1]}: {shorten(found[2], 120)}"
    if found := re.fullmatch(r"(\w+) (true|false)", key.value):
        return f"put a colon after the key: {found[1]}: {found[2]}"
    if index == 0:
        written = source[mapping.start_mark.index : mapping.end_mark.index]
        remedy = f"if this is text, put it in quotes: {quoted(written)}"
        return f"`{shorten(key.value, 40)}` is read as a key without a value; {remedy}"
    name, before = entries[index - 1]
    if _lacks_colon(name, before, source):
        return None
    last = key
    for following, value in entries[index + 1 :]:
        if not _lacks_colon(following, value, source):
            break
        last = following
    if not isinstance(before, yaml.ScalarNode) or before.style:
        return f"`{shorten(key.value, 40)}` is read as a key without a value; give it one"
    written = source[before.start_mark.index : last.end_mark.index]
    return f"a comma ends a value in braces; put it in quotes: {name.value}: {quoted(written)}"
