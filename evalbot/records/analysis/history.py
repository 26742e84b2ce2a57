"""Finds stored runs by their addresses, with the scores that people gave them."""

from functools import cached_property

from evalbot import loading
from evalbot.errors import UsageError
from evalbot.privacy.masker import with_stand_ins
from evalbot.records.analysis.sampled import Sampled
from evalbot.records.masking import masked_report
from evalbot.records.store.codec import Record
from evalbot.records.store.runs import Store
from evalbot.records.store.scores import GivenScore, given_by_run
from evalbot.repo.repository import Repository
from evalbot.results import Report
from evalbot.spec.project import Project
from evalbot.wording import suggestion


class History:
    def __init__(self, repository: Repository) -> None:
        self.root = repository.root
        self.store = Store(repository.root)
        self.warnings = self.store.warnings
        self._repository = repository

    @cached_property
    def project(self) -> Project:
        """Its settings may name folders of runs. Invalid files keep nobody from reading a run."""
        return loading.load_with_problems(self._repository.version(None))

    @cached_property
    def given(self) -> dict[str, list[GivenScore]]:
        return given_by_run(self.root, self.warnings)

    def sampled(self, record: Record) -> Sampled:
        # A secret may have become known since the record was stored.
        shown = masked_report(record) if isinstance(record, Report) else with_stand_ins(record)
        return Sampled(shown, self.given.get(record.id, ()))

    def find(self, address: str) -> Sampled:
        return self.sampled(self.store.find(address, None, self.project))

    def find_two(self, before: str | None, after: str | None) -> tuple[Sampled, Sampled]:
        """By default the newest run, after the latest other one that shares a case with it."""
        newer = self.find(after or "@1")
        if before is not None:
            return self.find(before), newer
        for record in self.store.records(newer.facts.kind, self.project, {newer.record.id}):
            older = self.sampled(record)
            if older.cases.keys() & newer.cases.keys():
                return older, newer
        raise UsageError(f"no other run has a case in common with {newer.record.id}")


def is_within(key: str, name: str | None) -> bool:
    """Whether a case's key falls under `name`: that key, its eval's id, or None for any."""
    return name in (None, key) or key.startswith(f"{name}#")


def case_named(name: str, run: Sampled) -> str:
    if name not in run.cases:
        if case := next((key for key in run.cases if is_within(key, name)), None):
            raise UsageError(f"`{name}` has cases; name one, such as `{case}`")
        raise UsageError(f"{run.record.id} did not replay `{name}`{suggestion(name, run.cases)}")
    return name
