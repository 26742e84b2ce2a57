"""Takes secrets and people's contact details out of data that is about to be committed."""

import re

from evalbot.records.secrets import SecretMasker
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
_DATE = re.compile(r"\d{4}-\d\d-\d\d|\d\d-\d\d-\d{4}|\+\d+\.\d+$")
# 555-0100 and up are set aside for fiction.
_FIRST_FICTIONAL = 5550100
_LOCAL_DIGITS = 7


class Scrubber(SecretMasker):
    """One person keeps one stand-in across all the values that it is given."""

    def __init__(self) -> None:
        super().__init__()
        self._addresses: dict[str, str] = {}
        self._phones: dict[str, str] = {}

    def scrub(self, value: Json) -> Json:
        return self.mask(value)

    def _number(self, number: float, key: str) -> float:
        if isinstance(number, int) and _PHONE_KEY.search(key):
            return int(self._phone(str(number)))
        return super()._number(number, key)

    def _text(self, text: str, key: str) -> str:
        text = super()._text(text, key)
        if "@" in text or "%40" in text:
            text = _EMAIL.sub(self._email, text)
        if _PHONE_KEY.search(key) and re.fullmatch(r"\+?[\d ().-]{7,24}", text):
            return self._phone(text)
        text = _ANNOUNCED_PHONE.sub(
            lambda found: found[0].removesuffix(found["number"]) + self._phone(found["number"]),
            text,
        )
        return _PHONE.sub(lambda found: self._phone_in_text(found, key), text)

    def _email(self, found: re.Match[str]) -> str:
        # The user of a URL, whose password is already gone.
        if found["address"].startswith("redacted-secret-"):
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
        if len(local) < _LOCAL_DIGITS or _DATE.match(number):
            return number
        if local not in self._phones:
            stand_in = str(_FIRST_FICTIONAL + len(set(self._phones.values())))
            self._phones = {stand_in: stand_in} | self._phones | {local: stand_in}
        digits = list(self._phones[local])
        return re.sub(r"\d", lambda d: digits.pop() if digits else d[0], number[::-1])[::-1]
