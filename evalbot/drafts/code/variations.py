"""Fixtures that are one plausible change away from others."""

import re
from collections.abc import Iterator

from evalbot.drafts.code.fixtures import ABSENT, Data, contents, name_of, put
from evalbot.drafts.code.vocabulary import Vocabulary
from evalbot.values import Json, KeyPath

LONGEST_LIST = 12

# Dates and times have dials, and no label would be plausible in their place.
_MOMENT = re.compile(r"\d{4}-\d\d-\d\d|\d\d:\d\d")


def variations_of(data: Data, vocabulary: Vocabulary) -> Iterator[Data]:
    """The likelier ones first, since the first that tells a mutant apart is kept."""
    places = list(contents(data))
    for values in (_other_values, _from_the_code, _untidy, _emptied):
        for path, value in places:
            yield from (put(data, path, other) for other in values(path, value, vocabulary))
    yield from _mishaps(data, vocabulary)


def _other_values(path: KeyPath, value: Json, vocabulary: Vocabulary) -> Iterator[Json]:
    if isinstance(value, bool):
        yield not value
    elif isinstance(value, list):
        yield from (value[:index] + value[index + 1 :] for index in range(len(value)))
        yield value[::-1]
        if len(value) < LONGEST_LIST:
            for entry in [*vocabulary.seen((*path, 0)), *value]:
                yield from ([*value, entry], [entry, *value])
            yield value * 2
    elif isinstance(value, dict):
        for other in (seen for seen in vocabulary.seen(path) if isinstance(seen, dict)):
            yield from (value | {key: other[key]} for key in other if key not in value)
    else:
        yield from vocabulary.seen(path)


def _from_the_code(path: KeyPath, value: Json, vocabulary: Vocabulary) -> Iterator[Json]:
    if isinstance(value, str) and (moment := _MOMENT.match(value)):
        moments = (label for label in vocabulary.labels if _MOMENT.fullmatch(label))
        yield from (label + value[len(label) :] for label in moments if len(label) == moment.end())
    elif isinstance(value, str):
        is_phrase = " " in value
        for part in vocabulary.fragments if is_phrase else ():
            yield from (f"{value} {part}", f"{part} {value}")
        if is_phrase:
            words = value.split(" ")
            for index in range(min(len(words), 4)):
                yield " ".join(words[:index] + words[index + 1 :])
                yield from (" ".join(put(words, (index,), word)) for word in vocabulary.labels)
        yield from vocabulary.labels
        for part in () if is_phrase else vocabulary.fragments:
            yield from (value + part, part + value)
    elif isinstance(value, list) and all(isinstance(entry, str) for entry in value):
        yield from ([*value, label] for label in vocabulary.labels)
    elif isinstance(value, dict):
        for name in vocabulary.unseen_fields:
            options = [True, *vocabulary.labels, *vocabulary.numbers]
            yield from (value | {name: option} for option in options)


def _untidy(path: KeyPath, value: Json, vocabulary: Vocabulary) -> Iterator[Json]:
    if isinstance(value, str) and not _MOMENT.match(value):
        yield from (value.capitalize(), value.upper(), value.lower(), f" {value} ", "other")


def _emptied(path: KeyPath, value: Json, vocabulary: Vocabulary) -> Iterator[Json]:
    if isinstance(value, list):
        yield []
    if isinstance(path[-1], str) and name_of(path) in vocabulary.optional and path[1:]:
        if isinstance(value, str):
            yield ""
        yield None
        if path[-1] not in ("output", "returns"):
            yield ABSENT


def _mishaps(data: Data, vocabulary: Vocabulary) -> Iterator[Data]:
    """Only those that the code is written to cope with."""
    if vocabulary.words & {"catch", "except", "allSettled"}:
        for tool in data["stubs"]:
            yield put(data, ("stubs", tool), [{"fails": "Service unavailable"}])
    for status in ("failed", "skipped"):
        if {status, "succeeded"}.intersection(vocabulary.labels):
            yield from (put(data, ("steps", key), {"status": status}) for key in data["steps"])
