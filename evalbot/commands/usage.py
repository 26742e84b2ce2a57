"""`usage`: what was paid to models from this checkout."""

from collections.abc import Callable, Iterable
from datetime import UTC
from pathlib import Path

from evalbot.records.analysis.findings import Bill, Bills, UsageReport
from evalbot.records.store.spending import booked
from evalbot.results import Role, Spent, Usage

# A month, and what was spent in it.
_Line = tuple[str, Spent]


def usage(root: Path, month: str | None = None) -> UsageReport:
    warnings: list[str] = []
    lines = []
    for spending in booked(root, warnings):
        when = f"{spending.created.astimezone(UTC):%Y-%m}"
        if month in (None, when):
            lines += [(when, spent) for spent in spending.lines]
    ours = _bills([line for line in lines if line[1].role != "assistant"])
    assistants = _bills([line for line in lines if line[1].role == "assistant"])
    return UsageReport(**dict(ours), assistant=assistants, month=month, warnings=warnings)


def _bills(lines: list[_Line]) -> Bills:
    def by(name_of: Callable[[str, Spent], tuple[str, Role | None]]) -> list[Bill]:
        groups: dict[tuple[str, Role | None], list[Usage]] = {}
        for month, spent in lines:
            groups.setdefault(name_of(month, spent), []).append(spent.usage)
        return [_bill(*name, groups[name]) for name in sorted(groups)]

    return Bills(
        total=_bill("total", None, [spent.usage for _, spent in lines]),
        by_model=by(lambda _, spent: (spent.model, None)),
        by_step=by(lambda _, spent: (_joined([spent.workflow, spent.step]), spent.role)),
        by_month=by(lambda month, _: (month, None)),
    )


def _joined(names: Iterable[str | None]) -> str:
    return ":".join(filter(None, names)) or "(no step)"


def _bill(name: str, role: Role | None, usages: list[Usage]) -> Bill:
    total = sum(usages, Usage())
    known = round(sum(usage.cost_usd or 0 for usage in usages), 12)
    return Bill(
        name=name,
        role=role,
        calls=total.turns,
        input_tokens=total.input_tokens,
        cached_tokens=total.cached_tokens,
        cache_write_tokens=total.cache_write_tokens,
        output_tokens=total.output_tokens,
        cost_usd=None if total.cost_usd is None else known,
        known_cost_usd=known,
    )
