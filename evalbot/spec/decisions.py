"""evals/decisions.yaml: what people answered. The open decisions are computed, never stored."""

from typing import Literal, Self

from pydantic import Field, model_validator

from evalbot.spec.base import Name, Spec

ANSWERS_FILES = ("evals/decisions.yaml", "evals/decisions.yml")


class Answer(Spec):
    answer: Literal["dismiss", "never", "ignore"] = Field(
        description="`dismiss` declines an eval for a step until the step changes, and `never` for "
        "good. `ignore` accepts an eval as it is."
    )
    fingerprint: Name | None = Field(
        default=None,
        description="Written by `evalbot decide`. The answer lasts while what it is about has this "
        "fingerprint.",
    )

    @model_validator(mode="after")
    def _says_how_long_it_holds(self) -> Self:
        if self.fingerprint is None and self.answer != "never":
            raise ValueError(
                f"`{self.answer}` needs the `fingerprint` that `evalbot decide` writes"
            )
        return self


class AnswersFile(Spec):
    version: Literal[1] = Field(default=1, description="The version of this file's format.")
    answers: dict[str, Answer] = Field(
        default_factory=dict,
        description="Answers by `workflow:step`; for `ignore`, by the eval's id.",
    )


def step_subject(workflow: str, step: str) -> str:
    return f"{workflow}:{step}"
