"""The report that a fork's job leaves. Its author can forge it, so it is read as untrusted data."""

import io
import json
import zipfile

from evalbot.bot.job import Job
from evalbot.engine.gate import close
from evalbot.errors import EvalbotError
from evalbot.report.json_report import json_line
from evalbot.results import Report, Result

LARGEST_MIB = 10

_LARGEST = LARGEST_MIB * 2**20
_KIND, _FILE = "report", "fork-report.json"


class BadArtifact(EvalbotError):
    pass


class _Envelope(Result):
    # The report's own `head` is the merge commit.
    head: str
    report: Report


def leave_report(job: Job, head: str, report: Report) -> None:
    # No comment shows an eval's whole output.
    fields = report.model_dump(exclude={"evals": {"__all__": {"output"}}})
    job.upload(_KIND, _FILE, json_line({"head": head, "report": fields}))


def fetch_report(job: Job, run: int, head: str, directory: str) -> Report:
    """Downloads the report of a fork's job.

    Nothing is unpacked to disk, and no more is read than `LARGEST_MIB`.
    """
    archive = job.with_retry(job.forge.artifact, run, job.artifact_name(_KIND), _LARGEST)
    if archive is None:
        raise BadArtifact("the job left none")
    _require_small(len(archive))
    envelope = _opened(archive)
    report = envelope.report
    if envelope.head != head:
        raise BadArtifact("it is about another commit")
    if (
        (report.command, report.directory) != ("check", directory)
        or report.estimate
        or report.shard
    ):
        raise BadArtifact("it is not a whole check of this folder")
    return close(report)


def _opened(archive: bytes) -> _Envelope:
    try:
        with zipfile.ZipFile(io.BytesIO(archive)) as files:
            # The other methods inflate a whole block at once, however large it gets.
            if files.getinfo(_FILE).compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise ValueError
            with files.open(_FILE) as file:
                data = file.read(_LARGEST + 1)
        _require_small(len(data))
        return _Envelope.model_validate(json.loads(data))
    except BadArtifact:
        raise
    # A damaged archive has many ways to say so.
    except Exception:
        raise BadArtifact("it is not a report of evalbot's") from None


def _require_small(size: int) -> None:
    if size > _LARGEST:
        raise BadArtifact(f"it is larger than {LARGEST_MIB} MiB")
