"""Stores what `run` and `check` found, and lets old records go."""

import contextlib

from evalbot.documents.document import Document
from evalbot.errors import UsageError
from evalbot.records.store.runs import Store
from evalbot.repo.repository import SETTINGS_FILES, Repository
from evalbot.results import Report
from evalbot.spec.settings import Settings
from evalbot.spec.validation import validate


def keep(report: Report, repository: Repository) -> bytes | None:
    """Returns the JSON that was stored, which is slow to make twice.

    Dry runs and invalid files leave nothing. A failure to store is only a warning.
    """
    if report.gate is None or report.problems:
        return None
    store, stored = Store(repository.root), None
    try:
        stored = store.save_report(report)
    except OSError as error:
        report.warnings.append(f"the run was not stored: {error}")
    # By the working tree's settings, whichever version was replayed; never by a guess at them.
    with contextlib.suppress(UsageError):
        tree = repository.version(None)
        path = next(filter(tree.exists, SETTINGS_FILES), None)
        settings = validate(Document(path, tree.text(path)), Settings) if path else Settings()
        store.prune(settings.retention_days)
    return stored
