"""What accepting a change came to."""

from pydantic import Field

from evalbot.results import Result


class NotUpdated(Result):
    eval: str
    file: str
    line: int
    # The check's name, if it is about one.
    check: str | None = None
    why: str
    # It fails on the base too, so the change is not at fault.
    already_failing: bool = False
    # It could not be replayed.
    error: bool = False


class UpdateReport(Result):
    base: str | None = None
    # A phrase for each kind of edit.
    updated: list[str] = Field(default_factory=list)
    files: list[str] = Field(default_factory=list)
    # To read, not to apply: secrets near the edits are masked.
    diff: str = ""
    not_updated: list[NotUpdated] = Field(default_factory=list)
    applied: bool = False
    warnings: list[str] = Field(default_factory=list)
    cost_usd: float | None = 0.0

    @property
    def exit_code(self) -> int:
        left = [one for one in self.not_updated if not one.already_failing]
        return 1 if any(not one.error for one in left) else 3 if left else 0
