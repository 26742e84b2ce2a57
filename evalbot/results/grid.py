"""A grid: the same cases on several versions and models, each of which is a column."""

from pydantic import Field

from evalbot.results.base import Result
from evalbot.results.metrics import MetricResult


class GridColumn(Result):
    name: str
    # The id of its stored run.
    run: str
    variant: str | None = None
    model: str | None = None
    # Over all its cases. Every column has the same metrics, in the same order.
    metrics: list[MetricResult] = Field(default_factory=list)
    # For each of those, from the first column to this one, over the cases that both could judge.
    changes: list[MetricResult] = Field(default_factory=list)


class Grid(Result):
    columns: list[GridColumn]
