"""An eval that the assistant proposes, with the evidence for it."""

from dataclasses import dataclass

from evalbot.values import JsonObject


@dataclass
class Draft:
    workflow: str
    step: str
    # The stem of its file.
    name: str
    # The eval's keys, without `draft`.
    spec: JsonObject
    run_id: str
    # The breaks that it was shown to catch, each as a short phrase.
    catches: list[str]
    # Only code steps have mutants.
    killed: int | None = None
    mutants: int | None = None
    # Whether it passes on the step as it is now.
    passes: bool = True
