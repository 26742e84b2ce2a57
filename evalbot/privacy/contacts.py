"""Takes secrets and personal details out of data that is about to be committed."""

import re
from typing import Any

from evalbot.privacy.masker import Masker
from evalbot.privacy.shapes import STAND_IN
from evalbot.values import Json

_EMAIL = re.compile(
    r"(?<![\w.+-])(?:(?<=\\)[nrt]|(?<!\\))"
    r"(?P<address>\w[\w.+'-]{0,63}(?:@|%40)(?:[\w-]{1,63}\.){1,8}"
    r"(?!(?:png|jpe?g|gif|svg|webp)\b)[A-Za-z]{2,24})(?![A-Za-z])"
)
_PHONE = re.compile(
    r"""(?:(?<=\\[nrt])|(?<![\w#$€£/.+-]))(?:
        \+1[ .-]?\(?\d{3}\)?[ .-]?\d{3}[ .-]?\d{4}                  # +1 415 555 2671
      | \+\d{1,3}(?:[ ]?\(\d{1,4}\))?(?:[ .-]?\d){7,12}             # +44 20 7946 0958
      | (?:1[ .-])?(?:\(\d{3}\)[ ]?|[2-9]\d\d[ .-])\d{3}[ .-]\d{4}  # (415) 555-2671
      | \(?0[1-9]\d{1,3}\)?[ -]\d{3,4}[ -]?\d{3,4}                  # 020 7946 0958
      | 0[1-9](?:[ .]\d\d){4}                                       # 06 12 34 56 78
    )(?![\w-]|\.\d)""",
    re.VERBOSE | re.ASCII,
)
_PHONE_WORD = r"(?:phone|mobile|cell|\btel|fax|whatsapp|msisdn)"
# Digits alone are a phone number only where something says so.
_ANNOUNCED_PHONE = re.compile(
    rf"(?:{_PHONE_WORD}(?:[ _]?number)?(?: is)?|\b(?:call|text|reach) (?:me|us)(?: at| on)?)"
    r"[\"': ]{1,4}(?P<number>\+?\(?\d(?:[ ()-]{0,2}\d){6,14})(?!\d)",
    re.I,
)
_PHONE_KEY = re.compile(rf"{_PHONE_WORD}s?(?:[_ -]?(?:numbers?|no))?$", re.I)
_REFERENCE = re.compile(
    r"(?:order|invoice|tracking|ref(?:erence)?|sku|ticket|account|serial|(?:\b|_)id)"
    r"(?:[ _]?(?:number|no\.?|id))?[\"': #]{0,4}$",
    re.I,
)
_NAME_KEY = re.compile(
    r"(?:(?:first|middle|last|given|family|full|customer|patient|contact|holder)[_ -]?|sur)name$",
    re.I,
)
_PERSON_KEY = re.compile(
    r"(?:customer|client|user|patient|contact|person|people|employee|member|guest|lead|applicant"
    r"|candidate|student|passenger|buyer|recipient|sender|author|owner|holder|billing|shipping)s?"
    r"(?:[_ -]?(?:info|details|data|profile|address))?$",
    re.I,
)
# What only a person's record has.
_PERSONAL_KEY = re.compile(r"(?i)e-?mail(?:_?address)?|ssn|dob|date_?of_?birth|birth_?(?:date|day)")
_ID_KEY = re.compile(
    r"(?:(?:^|[_ .-])ssn|(?-i:Ssn|SSN)|social[_ -]?security|passport|(?:national|tax)[_ -]?id"
    r"|national[_ -]?insurance|driver'?s?[_ -]?licen[sc]e)(?:[_ -]?(?:number|no))?$",
    re.I,
)
_SSN = re.compile(r"(?:(?<=\\[nrt])|(?<![\w#/.-]))\d{3}-\d\d-\d{4}(?![\w-])")
_STREET_KEY = re.compile(
    r"(?:street|(?:street|home|postal|mailing|billing|shipping|delivery)[_ -]?address"
    r"|address[_ -]?line)[_ -]?\d?$|^address$",
    re.I,
)
_WORD = re.compile(r"[^\W\d_]{2,}")
_DATE = re.compile(r"\d{4}-\d\d-\d\d|\d\d-\d\d-\d{4}|\+\d+\.\d+$")
# 555-0100 and up are set aside for fiction.
_FIRST_FICTIONAL = 5550100
_LOCAL_DIGITS = 7


class Scrubber(Masker):
    """One person keeps one stand-in across all the values that it is given.

    `beside` is the text that they will be committed in. A personal detail that it has stays.
    """

    def __init__(self, beside: str = "") -> None:
        super().__init__(numbered=True)
        self._beside = beside
        self._addresses: dict[str, str] = {}
        self._phones: dict[str, str] = {}
        # By each word of a name, so that "Dear Jo" goes with "Jo Smith".
        self._names: dict[str, str] = {}
        self._streets: dict[str, str] = {}
        self._ids: dict[str, str] = {}

    def _stays(self, detail: str) -> bool:
        whole = rf"(?<![\w.+-]){re.escape(detail)}(?![\w@-]|\.\w)"
        return detail in self._beside and bool(re.search(whole, self._beside))

    def _label(self, key: Any, fields: dict[Any, Any], name: str) -> str:
        is_name = str(key).lower() in ("name", "displayname", "display_name")
        if is_name and "value" not in fields:
            is_personal = any(_PERSONAL_KEY.fullmatch(str(field)) for field in fields)
            if is_personal or _PERSON_KEY.search(name):
                return "full name"
        return super()._label(key, fields, name)

    def _number(self, number: float, key: str) -> Json:
        if isinstance(number, int) and _PHONE_KEY.search(key):
            return int(self._phone(str(number)))
        if isinstance(number, int) and number > 0 and _ID_KEY.search(key):
            return int(self._id(str(number)))
        return super()._number(number, key)

    def _text(self, text: str, key: str) -> str:
        text = super()._text(text, key)
        if "@" in text or "%40" in text:
            text = _EMAIL.sub(self._email, text)
        text = self._without_ids(self._without_people(text, key), key)
        if _PHONE_KEY.search(key) and re.fullmatch(r"\+?[\d ().-]{7,24}", text):
            return self._phone(text)
        text = _ANNOUNCED_PHONE.sub(
            lambda found: found[0].removesuffix(found["number"]) + self._phone(found["number"]),
            text,
        )
        return _PHONE.sub(lambda found: self._phone_in_text(found, key), text)

    def _without_people(self, text: str, key: str) -> str:
        """Only a field's name tells a person's name or a street from other words."""
        is_name = _NAME_KEY.search(key) or (_PERSON_KEY.search(key) and _is_full_name(text))
        is_marked = any(mark in text for mark in (STAND_IN, "@", "{{"))
        if is_name and not is_marked and not self._stays(text):
            for word in _WORD.findall(text):
                if word not in self._names and not re.fullmatch("Person[A-J]+", word):
                    self._names[word] = f"Person{_in_letters(len(self._names))}"
                    self._has_learnt = True
        is_new = text not in self._streets and not text.endswith(" Example Street")
        if is_new and _STREET_KEY.search(key) and " " in text.strip() and not self._stays(text):
            self._streets[text] = f"{len(self._streets) + 1} Example Street"
            self._has_learnt = True
        for street, stand_in in self._streets.items():
            text = text.replace(street, stand_in)
        if not self._names:
            return text
        # Elsewhere, "de" or "van" is more likely an ordinary word.
        return _WORD.sub(
            lambda word: (
                self._names.get(word[0], word[0]) if is_name or word[0][0].isupper() else word[0]
            ),
            text,
        )

    def _without_ids(self, text: str, key: str) -> str:
        """Social security, passport and tax numbers."""
        if _ID_KEY.search(key) and re.fullmatch(r"[A-Za-z\d .-]{6,24}", text):
            return text if STAND_IN in text else self._id(text)

        def in_text(found: re.Match[str]) -> str:
            before = text[max(0, found.start() - 30) : found.start()] or key
            return found[0] if _REFERENCE.search(before) else self._id(found[0])

        text = _SSN.sub(in_text, text)
        if not self._ids:
            return text
        return re.sub(r"\b[A-Za-z\d]{6,24}\b", lambda word: self._id(word[0], learn=False), text)

    def _id(self, number: str, *, learn: bool = True) -> str:
        """The same layout, with a 9, zeros and a count for its digits."""
        if self._stays(number):
            return number
        real = re.sub(r"\D", "", number)
        if learn and len(real) >= 6 and real not in self._ids and not real.startswith("90000"):
            self._ids[real] = "9" + str(len(self._ids) + 1).zfill(len(real) - 1)
            self._has_learnt = True
        digits = iter(self._ids.get(real, real))
        return re.sub(r"\d", lambda _: next(digits), number)

    def _email(self, found: re.Match[str]) -> str:
        # The user of a URL, whose password is already gone.
        if found["address"].startswith(STAND_IN) or self._stays(found["address"]):
            return found[0]
        address = found["address"].lower().replace("%40", "@")
        if address not in self._addresses:
            self._addresses[address] = f"person{len(self._addresses) + 1}@example.com"
        return found[0].removesuffix(found["address"]) + self._addresses[address]

    def _phone_in_text(self, found: re.Match[str], key: str) -> str:
        before = found.string[max(0, found.start() - 30) : found.start()] or key
        is_reference = _REFERENCE.search(before) and not found[0].startswith("+")
        return found[0] if is_reference else self._phone(found[0])

    def _phone(self, number: str) -> str:
        """The same layout and area code, with other local digits."""
        local = re.sub(r"\D", "", number)[-_LOCAL_DIGITS:]
        if len(local) < _LOCAL_DIGITS or _DATE.match(number) or self._stays(number):
            return number
        if local not in self._phones:
            stand_in = str(_FIRST_FICTIONAL + len(set(self._phones.values())))
            self._phones = {stand_in: stand_in} | self._phones | {local: stand_in}
        digits = list(self._phones[local])
        return re.sub(r"\d", lambda d: digits.pop() if digits else d[0], number[::-1])[::-1]


def _is_full_name(text: str) -> bool:
    words = text.split(maxsplit=3)
    return len(words) in (2, 3) and all(word.istitle() and word[-1].isalpha() for word in words)


def _in_letters(number: int) -> str:
    """0 is `A`, and 10 is `BA`: a step may refuse a name that has digits."""
    return "".join("ABCDEFGHIJ"[int(digit)] for digit in str(number))
