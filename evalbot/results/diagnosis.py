"""What `doctor` found."""

from typing import Literal

from pydantic import Field

from evalbot.results.base import Result

Area = Literal["files", "keys", "models", "docker", "workflows", "github"]


class Symptom(Result):
    area: Area
    # A `note` is for what could not be looked at, or may not matter.
    state: Literal["ok", "note", "problem"]
    message: str
    remedy: str | None = None


class Diagnosis(Result):
    findings: list[Symptom] = Field(default_factory=list)

    def ok(self, area: Area, message: str) -> None:
        self.findings.append(Symptom(area=area, state="ok", message=message))

    def note(self, area: Area, message: str, remedy: str) -> None:
        self.findings.append(Symptom(area=area, state="note", message=message, remedy=remedy))

    def problem(self, area: Area, message: str, remedy: str) -> None:
        self.findings.append(Symptom(area=area, state="problem", message=message, remedy=remedy))

    @property
    def problems(self) -> list[Symptom]:
        return [found for found in self.findings if found.state == "problem"]

    @property
    def exit_code(self) -> int:
        if any(found.area == "files" for found in self.problems):
            return 2
        return 3 if self.problems else 0
