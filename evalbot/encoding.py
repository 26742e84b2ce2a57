"""The one place where a user's bytes become text, and an edited text becomes bytes again."""

import codecs
import math

from msgspec import Struct

from evalbot.errors import UsageError

MARK = "\ufeff"
# In order of precedence, with how garbled a reading may look. The library's own choice goes by
# looks alone, and takes `€5` in UTF-8 for cp1252.
_ENCODINGS = {"ascii": math.inf, "utf_8": math.inf, "utf_16": math.inf, "cp1252": 0.2}


class BadEncoding(UsageError):
    """The message lacks the file's name, which only the caller knows."""


class Decoded(Struct, frozen=True):
    # With its line endings, and without the byte-order mark.
    text: str
    codec: str = "utf_8"
    mark: str = ""

    def encode(self, text: str) -> bytes:
        """Another text, saved as this one was."""
        try:
            return (self.mark + text).encode(self.codec)
        except UnicodeEncodeError as error:
            lacking = f"U+{ord(error.object[error.start]):04X}"
            raise BadEncoding(f"{self.codec} has no {lacking}; save the file as UTF-8") from None


def decode(data: bytes) -> Decoded:
    from charset_normalizer import from_bytes

    readings = from_bytes(
        data,
        cp_isolation=list(_ENCODINGS),
        threshold=math.inf,
        language_threshold=math.inf,
        preemptive_behaviour=False,
    )
    for encoding, most_chaos in _ENCODINGS.items():
        for reading in readings:
            if reading.encoding == encoding and reading.chaos <= most_chaos:
                order = "_be" if data.startswith(codecs.BOM_UTF16_BE) else "_le"
                codec = {"ascii": "utf_8", "utf_16": f"utf_16{order}"}.get(encoding, encoding)
                return Decoded(str(reading), codec, MARK if reading.bom else "")
    raise BadEncoding("not text in UTF-8, UTF-16 or Windows-1252; save it as UTF-8")


def searchable(data: bytes) -> str:
    """For a file that is only searched, as `.env` is for keys: a refusal would hide them."""
    try:
        return decode(data).text
    except BadEncoding:
        return data.decode("utf-8-sig", "replace")


def normalised(data: bytes) -> bytes:
    """For a digest: git may check a text file out with other line endings than it stores."""
    if b"\0" in data:
        return data
    return data.replace(b"\r\n", b"\n").removeprefix(codecs.BOM_UTF8)
