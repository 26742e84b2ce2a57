"""The page's data, compressed in small parcels that the script opens as they are needed."""

import base64
import gzip
import json

from evalbot.values import Json

PARCEL_SIZE = 256


def packed(value: Json) -> str:
    """A value, compressed and in Base64, which cannot end the element that holds it."""
    data = json.dumps(value, separators=(",", ":"), allow_nan=False).encode()
    return base64.b64encode(gzip.compress(data, compresslevel=6, mtime=0)).decode()


class Parcels:
    def __init__(self) -> None:
        self._closed: list[str] = []
        self._open: list[Json] = []

    def add(self, value: Json) -> tuple[int, int]:
        """Returns its parcel, and its place there."""
        address = len(self._closed), len(self._open)
        self._open.append(value)
        if len(self._open) == PARCEL_SIZE:
            self._closed.append(packed(self._open))
            self._open = []
        return address

    def all(self) -> list[str]:
        return [*self._closed, packed(self._open)]
