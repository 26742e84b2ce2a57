"""The converted files as YAML, without any key that the config held."""

import re
from collections import Counter
from collections.abc import Collection

from evalbot.commands.init.promptfoo.entry import Entry
from evalbot.documents.writing import comment, literal, quoted, to_yaml
from evalbot.privacy.masker import without_keys
from evalbot.privacy.shapes import MASK, is_placeholder, is_word, keys_in, names_a_secret
from evalbot.values import Json, KeyPath, digest, in_texts, leaves, texts_of

_SHORTEST_KEY = 8
_SHORTEST_SHARED = 400
_LONGEST_INVENTED = 64
_INVENTED = re.compile("EXAMPLE|[Ee]xample|abc123|ABC123|abcdefg|ABCDEFG|1234567")
_MADE_UP = {"demo", "test", "fake", "dummy", "example", "sample", "mock", "invalid", "wrong", "bad"}


def keys_among(entries: Collection[Entry]) -> set[str]:
    """The keys that providers and `env` give."""
    return {
        value.removeprefix("Bearer ")
        for entry in entries
        for place, value in leaves(entry.value)
        if isinstance(value, str) and len(value) >= _SHORTEST_KEY and "{" not in value
        if place and names_a_secret(str(place[-1])) and place[-1] != "apiKeyEnvar"
        # An assertion's `key` is that of a mapping.
        if not (place[-1] == "key" and "assert" in place)
        if not (is_placeholder(value) or is_word(value) or _is_made_up(place, value))
    }


def _is_made_up(place: KeyPath, value: str) -> bool:
    """Data of a test such as `demo-key`. What a provider logs in with is a key, however plain."""
    words = re.split("[-_]", value.lower())
    is_plain = all(re.fullmatch(r"[a-z]{1,11}|\d{1,5}", word) for word in words)
    is_data = "vars" in place or "body" in place
    return is_data and ((is_plain and not _MADE_UP.isdisjoint(words)) or _is_invented(value))


def _is_invented(key: str) -> bool:
    """As in tests of leaks. A random key this short has such a run about once in a million."""
    return len(key) <= _LONGEST_INVENTED and bool(_INVENTED.search(key))


def masked(value: Json, keys: Collection[str]) -> Json:
    def without_any(text: str) -> str:
        for key in keys:
            text = text.replace(key, MASK)
        pieces, start = [], 0
        for begin, end in sorted(keys_in(text)):
            if begin >= start and _is_invented(text[begin:end]):
                pieces += [without_keys(text[start:begin]), text[begin:end]]
                start = end
        return "".join(pieces) + without_keys(text[start:])

    return in_texts(value, without_any)


def as_file(value: Json, config: str) -> str:
    """A long text that stands in several places is written once, under an anchor."""
    texts = Counter(text for text in texts_of(value) if len(text) > _SHORTEST_SHARED)
    marks = {text: f"text_{digest(text)[:8]}" for text, count in texts.items() if count > 1}
    written = to_yaml(in_texts(value, lambda text: marks[text] + "\n" if text in marks else text))
    for text, mark in marks.items():
        # The line break keeps each mark out of brackets, where a block cannot stand.
        place = re.compile(rf"^(?P<start>[ -]*)(?P<key>.*)\|\n +{mark}$", re.M)
        first = next(place.finditer(written))
        indent = len(first["start"]) - (0 if first["key"] else 2)
        block = "\n".join(literal(text, indent) or [quoted(text)])
        rest = place.sub(rf"\g<start>\g<key>*{mark}", written[first.end() :])
        written = f"{written[: first.start()]}{first['start']}{first['key']}&{mark} {block}{rest}"
    return comment(f"Converted from {config}.") + written
