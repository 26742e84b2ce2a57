"""evalbot's own records: what `exec` stores, copied from another machine."""

from collections.abc import Iterator

from evalbot.records.importing.formats.source import Source, SourceItem
from evalbot.records.store.codec import Unreadable, decode, is_record
from evalbot.results.recorded import RecordedRun

recognises = is_record


def read(items: list[SourceItem], source: Source) -> Iterator[tuple[int, RecordedRun]]:
    for line, value in items:
        try:
            record = decode(value)
        except Unreadable as error:
            source.refuse(line, str(error))
            continue
        if isinstance(record, RecordedRun):
            yield line, record
        else:
            source.refuse(line, "this is a run of evals, not of a workflow")
