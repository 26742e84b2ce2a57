"""Stores the report of a command that replayed."""

import contextlib

from evalbot.documents.document import Document
from evalbot.errors import UsageError
from evalbot.records.masking import masked_report
from evalbot.records.store.runs import Store
from evalbot.repo.repository import SETTINGS_FILES, Repository
from evalbot.results import Report
from evalbot.spec.settings import Settings
from evalbot.spec.validation import validate


def keep(report: Report, repository: Repository) -> Report:
    """Stores a report, lets old records go, and returns the report with its secrets masked.

    Dry runs and invalid files leave nothing. A failure to store is only a warning.
    """
    if report.gate is None or report.problems:
        return masked_report(report)
    store = Store(repository.root)
    try:
        shown = store.save_report(report)
    except OSError as error:
        report.warnings.append(f"the run was not stored: {error}")
        shown = masked_report(report)
    # By the working tree's settings, whichever version was replayed; never by a guess at them.
    with contextlib.suppress(UsageError):
        tree = repository.version(None)
        path = next(filter(tree.exists, SETTINGS_FILES), None)
        settings = validate(Document(path, tree.text(path)), Settings) if path else Settings()
        store.prune(settings.retention_days)
    return shown
