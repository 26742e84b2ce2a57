"""A report's traces, in a file beside it: they are large, and seldom read."""

import gzip
import io
import json
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from evalbot.privacy.masker import masked
from evalbot.records.store.codec import Unreadable
from evalbot.results import Event, Report, Result, SideName
from evalbot.results.dumping import json_text
from evalbot.storage import FOLDER, Storage
from evalbot.values import digest


class Trace(Result):
    """One replay, turn by turn."""

    format: Literal[1] = 1
    # The eval's key; for a recorded run, its workflow.
    key: str
    side: SideName = "head"
    # From 1, on each side.
    sample: int = 1
    events: list[Event]


def traces_in(report: Report) -> Iterator[Trace]:
    """The traces that a report holds; one that was read from a file holds none."""
    for result in report.evals:
        for replay in result.replays:
            yield Trace(key=result.key, side=replay.side, sample=replay.sample, events=replay.trace)


def save_traces(storage: Storage, report: Report) -> None:
    packed = io.BytesIO()
    with gzip.open(packed, "wt", compresslevel=1) as file:
        file.writelines(f"{json_text(t, exclude_defaults=True)}\n" for t in traces_in(report))
    storage.write(_name(report), packed.getvalue())


def stored_traces(root: Path, report: Report) -> Iterator[Trace]:
    """One at a time, in the report's order."""
    try:
        with gzip.open(root / FOLDER / _name(report), "rt") as file:
            for line in file:
                yield masked(Trace.model_validate(json.loads(line)))
    except FileNotFoundError:
        raise Unreadable(
            f"the traces of {report.id} are not here; they stay where the run was made"
        ) from None
    except (OSError, EOFError, ValueError, zlib.error):
        raise Unreadable(f"{FOLDER}/{_name(report)} is damaged") from None


def _name(report: Report) -> str:
    # A report from a file may have any id.
    return f"traces/{digest(report.id)[:32]}.jsonl.gz"
