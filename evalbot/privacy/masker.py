"""The one masker. Values are masked before they are rendered, which cuts and escapes them."""

import dataclasses
import functools
import itertools
import operator
import re
import typing
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from msgspec import Struct, structs

from evalbot.privacy import shapes, tables
from evalbot.privacy.known import KNOWN, Secrets
from evalbot.privacy.shapes import MASK, STAND_IN, Span
from evalbot.values import Json

T = TypeVar("T")

# The fields of evalbot's own records by which things are found again. All others are masked.
_IDENTIFIERS = frozenset(
    {"id", "case", "key", "workflow", "step", "renamed_from", "read_by", "tool", "run", "file"}
    | {"path", "directory", "base", "head", "fingerprint", "selection", "missing_secrets"}
    | {"still_failing", "breaks", "unharmed", "untested", "usage", "kind", "source"}
    | {"eval", "because", "model", "models", "missing", "shown_to_assistant"}
    # `masked_report` looks after these.
    | {"fixes", "patch", "edits"}
)
# The fields that hold a value, each with those that may say what the value is.
_LABELS = {
    "value": ("name", "key"),
    "stringValue": ("name", "key"),
    "fieldValue": ("fieldId", "fieldName", "name"),
    "keyValue": ("keyName",),
    "rightValue": ("leftValue",),
    "value2": ("value1",),
}
_QUERY = re.compile(r"(?i)qs|query_?(?:string_?)?param\w*|parametersQuery|\?(?:parameters?|values)")
# Found by its name, a shorter one is not looked for where it stands without the name.
_SHORTEST_FOUND = 6
# Beyond so many, a secret is masked only where its name or shape gives it away.
_MOST_FOUND = 250
_MOST_TEXTS_KEPT = 10_000
# Up to this length, a text's findings are kept: it comes again under other names, or in each case.
_LONGEST_KEPT = 20_000
_SEQUENCES = (list, tuple)
# How far round a cut a secret is looked for.
_REACH = 2000


class Masker:
    """Replaces known secrets, and what looks like one, by `[redacted]`.

    With `numbered`, each secret that it finds gets a stand-in of its own and of its type, the
    same wherever it shows, so that the data can still be replayed. A known secret stays if
    `spares` says so.
    """

    def __init__(
        self, *, numbered: bool = False, spares: Callable[[str], bool] | None = None
    ) -> None:
        self._numbered, self._spares = numbered, spares
        self._numbers: dict[str, int] = {}
        self._last_number = 0
        # The values whose own stand-ins are not counted yet. Few hold a secret, and so need that.
        self._uncounted: list[object] = []
        self._found = Secrets()
        self._has_learnt = False
        self._texts: dict[tuple[str, str], str] = {}

    def mask(self, value: T) -> T:
        """Takes text, JSON or a record, and returns that very object if it holds no secret."""
        if self._numbered:
            self._uncounted.append(value)
        self._has_learnt = False
        result = self._walk(value, "")
        if self._has_learnt:
            # A secret may show in a text before the name that gives it away.
            self._texts.clear()
            result = self._walk(value, "")
        return typing.cast(T, result)

    @property
    def found(self) -> list[str]:
        """The secrets that it has told by their shapes or names."""
        return list(self._numbers)

    def _walk(self, value: Any, name: str) -> Any:
        if isinstance(value, str):
            if not name and len(value) < _SHORTEST_FOUND:
                return value
            if (shown := self._texts.get((value, name))) is None:
                shown = self._texts[value, name] = self._text(value, name)
            return value if shown == value else shown
        if isinstance(value, dict):
            return self._mapping(value, name)
        if isinstance(value, _SEQUENCES):
            return self._sequence(value, name)
        if fields := _maskable_fields(value.__class__):
            return self._record(value, fields)
        if name and isinstance(value, (int, float)) and not isinstance(value, bool):
            number = self._number(value, name)
            return value if number == value else number
        return value

    def _mapping(self, value: dict[Any, Any], name: str) -> dict[Any, Any]:
        result, is_changed = {}, False
        for key, item in value.items():
            shown_key = key if self._texts.get((key, "")) == key else self._walk(key, "")
            label = self._label(key, value, name) if name or key in _LABELS else str(key)
            if isinstance(item, _SEQUENCES) and item and isinstance(item[0], _SEQUENCES):
                shown = self._sequence(item, label, tables.columns_among(value.items()))
            else:
                shown = self._walk(item, label)
            while shown_key is not key and shown_key in result:
                shown_key += "'"
            result[shown_key] = shown
            is_changed = is_changed or shown is not item or shown_key is not key
        return result if is_changed else value

    def _label(self, key: Any, fields: dict[Any, Any], name: str) -> str:
        """The name that one of the fields goes by. `name` is that of them all."""
        label = str(key)
        if key in _LABELS:
            # As in `{name: Authorization, value: ...}` and `{password: {value: ...}}`.
            given = next(filter(None, map(fields.get, _LABELS[key])), name)
            label = given if isinstance(given, str) else label
        is_parameter = _QUERY.fullmatch(name) and (
            shapes.names_a_secret(label) or _QUERY.fullmatch(f"?{label}")
        )
        return f"?{label}" if is_parameter else label

    def _sequence(self, value: Sequence[Any], name: str, columns: Sequence[str] = ()) -> Any:
        items, labels = [], self._column_labels(columns, name) if columns else []
        for index, item in enumerate(value):
            if labels and isinstance(item, _SEQUENCES) and list(item) != columns:
                row = zip(item, itertools.chain(labels, itertools.repeat(name)), strict=False)
                items.append(self._paired(item, [self._walk(*cell) for cell in row]))
            else:
                items.append(self._walk(item, name))
            if index == 0 and not columns and isinstance(item, _SEQUENCES):
                columns = tables.columns_in(item)
                labels = self._column_labels(columns, name)
        return self._paired(value, items)

    def _paired(self, value: Sequence[Any], items: list[Any]) -> Any:
        """Puts a sequence together from its masked items. Two may be a name and its value."""
        if len(value) == 2 and isinstance(value[0], str) and isinstance(value[1], str):
            is_header = re.fullmatch(r"(?i)authorization|(x-)?api-key|x-[\w-]+", value[0])
            if is_header or (len(value[0]) < 80 and shapes.is_secret_pair(*value)):
                items[1] = self._walk(value[1], value[0])
        if all(map(operator.is_, items, value)):
            return value
        return items if isinstance(value, list) else tuple(items)

    def _column_labels(self, columns: Sequence[str], name: str) -> list[str]:
        if not columns or shapes.names_a_secret(name):
            return []
        fields = dict.fromkeys(columns)
        return [self._label(column, fields, name) for column in columns]

    def _record(self, record: Any, fields: Iterable[str]) -> Any:
        changes = {}
        shown: Any
        for field in fields:
            if value := getattr(record, field):
                if field == "steps" and isinstance(value, dict):
                    shown = self._steps(value)
                elif field == "evals" and isinstance(value, list):
                    shown = self._each_alone(value)
                elif field in ("expected", "actual"):
                    shown = self._walk(value, _path_of(record))
                else:
                    shown = self._walk(value, "")
                if shown is not value:
                    changes[field] = shown
        if not changes:
            return record
        if isinstance(record, Struct):
            return structs.replace(record, **changes)
        if dataclasses.is_dataclass(record) and not isinstance(record, type):
            return dataclasses.replace(record, **changes)
        return record.model_copy(update=changes)

    def _steps(self, steps: dict[str, Any]) -> dict[str, Any]:
        shown = {key: self._walk(step, "") for key, step in steps.items()}
        return steps if all(shown[key] is step for key, step in steps.items()) else shown

    def _each_alone(self, results: list[Any]) -> list[Any]:
        """Looking in each of a dataset's results for the secrets of all would take too long."""
        shown = []
        masker = Masker(spares=self._spares)
        for result in results:
            # Until it finds a secret, what it knows of texts holds for the next result too.
            if masker.found or len(masker._texts) > _MOST_TEXTS_KEPT:
                masker = Masker(spares=self._spares)
            shown.append(masker.mask(result))
        return results if all(map(operator.is_, shown, results)) else shown

    def _number(self, number: float, name: str) -> Json:
        if isinstance(number, int) and 10**13 < number < 10**16 and "card" in name.lower():
            shown = self._text(str(number), "")
            return int(shown) if shown.isdigit() else shown
        if not shapes.is_secret_number(name, number):
            return number
        if not self._numbered:
            return MASK
        lowest = 10 ** (len(str(int(abs(number)))) - 1)
        is_stand_in = lowest < number <= lowest + 20
        return number if is_stand_in else type(number)(lowest + self._number_of(str(number)))

    def _text(self, text: str, name: str) -> str:
        found: Sequence[Span]
        if name and shapes.is_secret(name, text):
            found = [(len(text) - len(shapes.without_scheme(text)), len(text))]
        elif len(text) < _SHORTEST_FOUND:
            return text
        else:
            found = _kept_found_in(text) if len(text) < _LONGEST_KEPT else _found_in(text)
        for start, end in found:
            self._learn(text[start:end])
        known, cards = _known_in(text, self._spares), shapes.cards_in(text, name)
        if not (spans := [*found, *known, *cards, *self._found.spans(text)]):
            return text
        kinds = dict.fromkeys(cards, "card") | dict.fromkeys(known, "known")
        return _replaced(
            text, spans, lambda span: self._stand_in(text[slice(*span)], kinds.get(span, ""))
        )

    def _learn(self, secret: str) -> None:
        is_plain = secret.isalpha() or secret.isdigit()
        is_distinct = len(secret) >= (10 if is_plain else _SHORTEST_FOUND)
        if is_distinct and secret not in self._numbers and len(self._numbers) < _MOST_FOUND:
            self._found.add(secret, _SHORTEST_FOUND)
            self._has_learnt = True
        self._number_of(secret)

    def _stand_in(self, secret: str, kind: str) -> str:
        if not self._numbered or (kind == "known" and secret not in self._numbers):
            return MASK
        if kind == "card":
            return self._card(secret)
        return f"{STAND_IN}{self._number_of(secret)}"

    def _card(self, card: str) -> str:
        """A valid number with the same layout and issuer, which is nobody's."""
        real = re.sub(r"\D", "", card)
        digits = real[:2] + str(self._number_of(real) % 1000).zfill(len(real) - 3)
        left = iter(digits + shapes.check_digit(digits))
        return re.sub(r"\d", lambda _: next(left), card)

    def _number_of(self, secret: str) -> int:
        if secret not in self._numbers:
            while self._uncounted:
                taken = re.findall(rf"{STAND_IN}(\d{{1,9}})", repr(self._uncounted.pop()))
                self._last_number = max([self._last_number, *map(int, taken)])
            self._last_number = self._numbers[secret] = self._last_number + 1
        return self._numbers[secret]


class MaskedFile(Masker):
    """A file's text for a model to edit. Only this file's own secrets can be put back."""

    def __init__(self, text: str) -> None:
        super().__init__(numbered=True, spares=shapes.is_word)
        self._stand_ins: dict[str, str] = {}
        self._original = text
        self.shown = self.mask(text)

    def restored(self, edited: Json) -> Json:
        """Takes text, or JSON with texts in it."""
        if isinstance(edited, dict):
            return {key: self.restored(item) for key, item in edited.items()}
        if isinstance(edited, list):
            return [self.restored(item) for item in edited]
        if not isinstance(edited, str):
            return edited
        secrets = {stand_in: secret for secret, stand_in in self._stand_ins.items()}
        return re.sub(rf"\[{STAND_IN}\d+\]", lambda found: secrets.get(found[0], found[0]), edited)

    def lacks_a_secret(self, restored: str) -> bool:
        """Whether an edit has brought in a mask, or the stand-in of another file."""
        marks = MASK, f"[{STAND_IN}"
        return any(restored.count(mark) > self._original.count(mark) for mark in marks)

    def _stand_in(self, secret: str, kind: str) -> str:
        return self._stand_ins.setdefault(secret, f"[{STAND_IN}{self._number_of(secret)}]")


class DiffMasker(Masker):
    """Keeps secrets apart until two versions are compared, so that a changed one shows."""

    @staticmethod
    def shown(line: str) -> str:
        return re.sub(rf"\[{STAND_IN}\d+\]", MASK, line)

    def _stand_in(self, secret: str, kind: str) -> str:
        return f"[{STAND_IN}{self._number_of(secret)}]"


def masked(value: T) -> T:
    """For people to read."""
    return Masker().mask(value)


def masked_answer(value: T) -> T:
    """For what a command answers, in which ids and words stand anywhere."""
    return Masker(spares=shapes.is_name).mask(value)


def with_stand_ins(value: T) -> T:
    """For recorded runs, which are replayed."""
    return Masker(numbered=True).mask(value)


def holds_secret(value: object, given: object = None) -> bool:
    """Also one that only `given` names as such.

    A dummy key such as `placeholder` does not count: it is a word like any other.
    """
    masker = Masker(spares=shapes.is_word)
    masker.mask(given)
    return masker.mask(value) is not value


def secrets_of(value: object) -> list[str]:
    """Those that its names and shapes give away."""
    masker = Masker()
    masker.mask(value)
    return masker.found[:_MOST_FOUND]


def holds_key(text: str) -> bool:
    """Whether it holds a known secret, or what can be nothing but a key."""
    return without_keys(text) != text


def learn_from(value: Json) -> None:
    """Makes the secrets in it known, since a model may repeat them without their names."""
    for secret in secrets_of(value):
        if not shapes.is_name(secret):
            KNOWN.add(secret)


def without_keys(text: str) -> str:
    """For text that is already rendered: masks only what cannot be an id or a word."""
    spans = [*_known_in(text, shapes.is_name), *shapes.keys_in(text)]
    return _replaced(text, spans, lambda _: MASK)


def safe_cut(text: str, place: int) -> int:
    """Moves a cut back to the start of a secret that it would halve, and so hide from masking."""
    offset = max(0, place - _REACH)
    near = text[offset : place + _REACH]
    spans = [*KNOWN.spans(near), *shapes.secrets_in(near), *shapes.cards_in(near)]
    for start, end in _merged(spans):
        if start < place - offset <= end:
            return offset + start
    return place


def _found_in(text: str) -> tuple[Span, ...]:
    # As most names of fields are. Every shape has a capital or a mark.
    if text.isalnum() and text.islower():
        return ()
    return (*shapes.secrets_in(text), *(tables.secrets_in(text) if "\n" in text else ()))


_kept_found_in = functools.lru_cache(maxsize=128)(_found_in)


def _known_in(text: str, spares: Callable[[str], bool] | None) -> list[Span]:
    spans = KNOWN.spans(text)
    return [span for span in spans if not spares(text[slice(*span)])] if spans and spares else spans


def _replaced(text: str, spans: Iterable[Span], stand_in: Callable[[Span], str]) -> str:
    pieces: list[str] = []
    done = 0
    for start, end in _merged(spans):
        pieces += text[done:start], stand_in((start, end))
        done = end
    return "".join(pieces) + text[done:]


def _merged(spans: Iterable[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start < merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged


def _path_of(check: Any) -> str:
    """A check's values go by the last part of its path, which its name begins with."""
    return str(getattr(check, "name", "")).partition(" ")[0].strip("`")


@functools.cache
def _maskable_fields(kind: type) -> tuple[str, ...]:
    """Of a struct, a dataclass or a pydantic model. Any other type has none."""
    if issubclass(kind, Struct):
        types = {field.name: field.type for field in structs.fields(kind)}
    elif dataclasses.is_dataclass(kind):
        types = {field.name: field.type for field in dataclasses.fields(kind)}
    else:
        types = {name: f.annotation for name, f in getattr(kind, "model_fields", {}).items()}
    return tuple(name for name in types if name not in _IDENTIFIERS and _holds_text(types[name]))


def _holds_text(annotation: Any) -> bool:
    """Numbers and evalbot's own words, such as an outcome, hold no secret."""
    if typing.get_origin(annotation) is typing.Literal:
        return False
    if parts := typing.get_args(annotation):
        return any(map(_holds_text, parts))
    return annotation not in (int, float, bool, type(None))
