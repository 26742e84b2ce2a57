"""Writes several sets of fixtures as one eval: what they share, and `cases` for the rest."""

import re
from collections import Counter
from collections.abc import Sequence

from evalbot.drafts.code.fixtures import ABSENT, Data, contents, field_of, name_of
from evalbot.values import Json, JsonObject, same, to_json, to_text

FIRST_CASE = "recorded"
LONGEST_NAME = 32


def shared_by(values: Sequence[Json]) -> Json:
    """The commonest value of each field. A case cannot take a field away, so all must have it."""
    if mappings := [value for value in values if isinstance(value, dict)]:
        keys = [key for key in mappings[0] if all(key in mapping for mapping in mappings)]
        shared = {key: shared_by([mapping[key] for mapping in mappings]) for key in keys}
        return {key: value for key, value in shared.items() if value != {}}
    texts = [to_json(value) for value in values]
    return values[texts.index(Counter(texts).most_common(1)[0][0])]


def beyond(shared: Json, value: Json) -> Json:
    """What a case has to say to get from `shared` to `value`."""
    if not (isinstance(shared, dict) and isinstance(value, dict)):
        return value
    differing = (key for key in value if not same(shared.get(key, ABSENT), value[key]))
    return {key: beyond(shared.get(key), value[key]) for key in differing}


def written(data: Data) -> JsonObject:
    """As the keys of an eval."""
    stubs = {tool: a if a[1:] else a[0] for tool, a in data.get("stubs", {}).items()}
    return {key: value for key, value in (data | {"stubs": stubs}).items() if value != {}}


def case_name(data: Data, first: Data, rules: str, taken: Sequence[str]) -> str:
    """After the value that sets it apart, best one that `rules`, its lines of code, mention."""
    known = {(field_of(path), to_json(value)) for path, value in contents(first)}
    novel = [
        (name_of(path), "empty" if value in ([], "", None) else to_text(value))
        for path, value in contents(data)
        if not (value and isinstance(value, dict | list))
        if (field_of(path), to_json(value)) not in known
    ]
    words = set(re.findall(r"[\w.]+|\w+", rules)) | set(re.findall(r"\w+", rules))
    novel.sort(key=lambda pair: -sum(part in words for part in pair))
    failing = [(tool, "fails") for tool, a in data["stubs"].items() if "fails" in a[0]]
    names = [_slug(f"{field} {value}") for field, value in failing + novel]
    spares = (f"case-{number}" for number in range(len(taken) + 1, 2 * len(taken) + 3))
    return next(name for name in [*names, *spares] if name and name not in taken)


def _slug(text: str) -> str:
    slug = re.sub(r"[^a-z0-9.]+", "-", text.lower())
    if len(slug) > LONGEST_NAME:
        slug = slug[: LONGEST_NAME + 1].rpartition("-")[0]
    return slug.strip("-.")
