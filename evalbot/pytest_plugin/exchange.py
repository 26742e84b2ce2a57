"""The folder through which tests and the one process that replays their evals talk.

With xdist the tests are spread over processes. They still share one run, and so one budget.
"""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# The keys of the evals to replay, in the order of their tests. The first test writes it.
SELECTED = "selected"
# Lines on the cost, and warnings.
SUMMARY = "summary"
# Why any eval that has no result by now will get none. Null if enough others failed first.
ENDED = "ended"


@dataclass(frozen=True)
class Exchange:
    """Holds those three, and each eval's result under its place in `SELECTED`."""

    folder: Path

    def write(self, name: str | int, value: object) -> None:
        unfinished = self.folder / f"{name}.{os.getpid()}"
        unfinished.write_text(json.dumps(value))
        unfinished.replace(self.folder / str(name))

    def has(self, name: str | int) -> bool:
        return (self.folder / str(name)).exists()

    def read(self, name: str | int) -> Any:
        return json.loads((self.folder / str(name)).read_text())
