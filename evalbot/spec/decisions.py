"""evals/decisions.yaml: what people answered. The open decisions are computed, never stored."""

from typing import Literal, Self

from pydantic import Field, model_validator

from evalbot.spec.base import Name, Spec

ANSWERS_FILES = ("evals/decisions.yaml", "evals/decisions.yml")


class Answer(Spec):
    answer: Literal["dismiss", "never", "ignore"]
    # The answer holds for as long as this is the fingerprint of what it is about.
    fingerprint: Name | None = None

    @model_validator(mode="after")
    def _says_how_long_it_holds(self) -> Self:
        if self.fingerprint is None and self.answer != "never":
            raise ValueError(
                f"`{self.answer}` needs the `fingerprint` that `evalbot decide` writes"
            )
        return self


class AnswersFile(Spec):
    version: Literal[1] = 1
    # By `workflow:step`; for `ignore`, by the eval's key.
    answers: dict[str, Answer] = Field(default_factory=dict)


def step_subject(workflow: str, step: str) -> str:
    return f"{workflow}:{step}"
