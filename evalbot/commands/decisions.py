"""`decisions`: what is waiting for a person's answer."""

import itertools

from evalbot import loading
from evalbot.decisions.pending import open_decisions
from evalbot.decisions.situation import Situation
from evalbot.plan.warnings import warnings_about_settings
from evalbot.privacy.masker import masked_answer
from evalbot.records.store.runs import Store
from evalbot.repo.repository import Repository
from evalbot.repo.version import Version
from evalbot.results import Report
from evalbot.results.decisions import Decision

MOST_REPORTS = 50


def decisions(
    repository: Repository, version: Version, report: Report | None = None
) -> tuple[list[Decision], list[str]]:
    """The open decisions, and warnings.

    Failures come from `report` if there is one, else from the stored ones.
    """
    situation, warnings = situation_of(repository, version, report)
    return masked_answer(open_decisions(situation)), warnings


def situation_of(
    repository: Repository, version: Version, report: Report | None = None
) -> tuple[Situation, list[str]]:
    project = loading.load(version)
    store = Store(repository.root)
    stored = (record for record in store.records("report") if isinstance(record, Report))
    reports = [report] if report else list(itertools.islice(stored, MOST_REPORTS))
    return Situation(project, store.recorded(project), reports), warnings_about_settings(
        project
    ) + store.warnings
