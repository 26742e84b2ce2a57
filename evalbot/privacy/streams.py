"""Standard output and error, through which no key passes, whoever prints it."""

import contextlib
import io
import os
import sys
from collections.abc import Iterator
from typing import Any, TextIO, cast

from evalbot.privacy.masker import without_keys


class Masking:
    """A failed write stops no command, which may still have files to write and a verdict."""

    def __init__(self, stream: TextIO | None) -> None:
        self._stream = stream or io.StringIO()
        self.fault: OSError | None = None

    def write(self, text: str) -> int:
        with self._noting_faults():
            # click tells a binary stream by whether it takes bytes.
            self._stream.write(without_keys(text) if isinstance(text, str) else text)
        return len(text)

    def flush(self) -> None:
        with self._noting_faults():
            self._stream.flush()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    @contextlib.contextmanager
    def _noting_faults(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.fault = error
            # Else Python would meet it again as it ends.
            with open(os.devnull, "wb") as nowhere:
                os.dup2(nowhere.fileno(), self._stream.fileno())


@contextlib.contextmanager
def masking_streams() -> Iterator[Masking]:
    """Gives standard output."""
    output = Masking(sys.stdout)
    with (
        contextlib.redirect_stdout(cast(TextIO, output)),
        contextlib.redirect_stderr(cast(TextIO, Masking(sys.stderr))),
    ):
        yield output
