"""Standard output and error, through which no key passes, whoever prints it."""

import contextlib
import sys
from collections.abc import Iterator
from typing import Any, TextIO, cast

from evalbot.privacy.masker import without_keys


class _Masking:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        # click tells a binary stream by whether it takes bytes.
        return self._stream.write(without_keys(text) if isinstance(text, str) else text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@contextlib.contextmanager
def masking_streams() -> Iterator[None]:
    with (
        contextlib.redirect_stdout(cast(TextIO, _Masking(sys.stdout))),
        contextlib.redirect_stderr(cast(TextIO, _Masking(sys.stderr))),
    ):
        yield
