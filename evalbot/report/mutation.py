"""The survivors of `mutate`, each under its line of code."""

import itertools
from collections.abc import Iterator

import click

from evalbot.report.details import money
from evalbot.report.text import for_log, one_line, paragraphs
from evalbot.results.mutation import MutatedStep, MutationReport, PromptCost, Survivor
from evalbot.wording import plural, shorten

_ADVICE = {
    "needs_check": "needs a check: the output or the calls changed, and no check saw it",
    "needs_fixture": "needs a fixture: no eval's data tells it apart, or it is no real change",
}


def cost_text(cost: PromptCost) -> str:
    limit = f"It stops at {money(cost.budget_usd)} (`budget.per_run_usd`)."
    if cost.cost_usd is None and not cost.mutants:
        first = plural(cost.replays, "replay")
        return f"The app's rules, and what they cost, are known after {first} of it. {limit}"
    tokens = f"about {cost.tokens:,} tokens" if cost.tokens else "model calls"
    price = (
        f"{tokens} at an unknown price"
        if cost.cost_usd is None
        else f"about {money(cost.cost_usd)}"
    )
    return (
        f"{plural(cost.mutants, 'rule')} to drop, in {plural(cost.replays, 'replay')}: {price}, "
        f"and more to resample failures. {limit}"
    )


def mutation_text(report: MutationReport) -> str:
    if report.dry_run:
        return "Dry run: no model was asked."
    sections = [list(_step(step, of_prompts=bool(report.estimate))) for step in report.steps]
    needs = {s.needs for step in report.steps if step.evals for s in step.survivors}
    if needs and report.estimate:
        sections.append([_line("No eval fails without these rules.", dim=True)])
    else:
        sections.append([_line(_ADVICE[need], dim=True) for need in sorted(needs)])
    sections.append([_line(f"! warning: {warning}", "yellow") for warning in report.warnings])
    sections.append([_verdict(report)])
    return paragraphs(*sections)


def _line(text: str, colour: str | None = None, **style: bool) -> str:
    return click.style(for_log(text), fg=colour, bold=style.get("bold"), dim=style.get("dim"))


def _score(killed: int, total: int) -> str:
    return f"{killed:,} of {plural(total, 'mutant')} killed ({100 * killed // total}%)"


def _step(step: MutatedStep, *, of_prompts: bool) -> Iterator[str]:
    name = f"{step.workflow}:{step.step}"
    if of_prompts and not step.total:
        why = (
            "had no rule tested"
            if step.untested
            else "has no passing eval that sends a rule of its own"
        )
        yield _line(f"· {name}  {why}")
    elif not step.total:
        yield _line(f"· {name}  has nothing to mutate")
    elif not step.evals:
        why = "no eval that passes" if step.left_out else f"no eval; try `evalbot draft {name}`"
        yield _line(f"! {name}  has {plural(step.total, 'mutant')} and {why}", "yellow", bold=True)
    else:
        mark, colour = ("!", "yellow") if step.survivors else ("✓", "green")
        score, evals = _score(step.killed, step.total), plural(len(step.evals), "eval")
        yield _line(f"{mark} {name}  {score} by {evals}", colour, bold=True)
    for left in step.left_out:
        yield _line(f"  left out {left.eval}: {one_line(left.why)}", "yellow")
    if step.untested:
        count, why = plural(len(step.untested), "rule"), one_line(step.untested[0].error or "")
        yield _line(f"  could not test {count}: {why}", "yellow")
    if of_prompts:
        yield from map(_rule, step.survivors)
        return
    for _, group in itertools.groupby(step.survivors if step.evals else [], lambda s: s.line):
        survivors = list(group)
        place = f"{step.file}:{survivors[0].file_line}"
        yield _line(f"  {place}  ", dim=True) + _line(_short(survivors[0].source, 120))
        yield from map(_survivor, survivors)


def _rule(survivor: Survivor) -> str:
    place = _line(f"  {survivor.file}:{survivor.file_line}  ", dim=True)
    unseen = _line(f"   needs a check in {survivor.eval}", "red") if survivor.eval else ""
    return place + _line(_short(survivor.before, 160)) + unseen


def _survivor(survivor: Survivor) -> str:
    change = f"{_short(survivor.before, 60)}  →  {_short(survivor.after, 60)}"
    if survivor.needs == "needs_check":
        return _line(f"    {change}   needs a check in {survivor.eval}", "red")
    doubt = f" (could not tell: {one_line(survivor.error)})" if survivor.error else ""
    return _line(f"    {change}   needs a fixture{doubt}", "yellow")


def _short(code: str, limit: int) -> str:
    return shorten(one_line(code), limit)


def _verdict(report: MutationReport) -> str:
    if weak := report.too_weak:
        names = ", ".join(f"{step.workflow}:{step.step}" for step in weak)
        return _line(f"Under {report.min_score:g}%: {names}.", "red", bold=True)
    if not report.steps:
        kind = "a prompt" if report.estimate else "inline code"
        return _line(f"Nothing was mutated: no step with {kind} is selected.", "yellow")
    if not any(step.evals and step.total for step in report.steps):
        return _line("Nothing was mutated.", "yellow", bold=True)
    score = _score(sum(s.killed for s in report.steps), sum(s.total for s in report.steps))
    untested = sum(not step.evals and step.total > 0 for step in report.steps)
    rest = f"; {plural(untested, 'step')} could not be tested" if untested > 0 else ""
    paid = f", for {money(report.cost_usd)}" if report.cost_usd else ""
    return _line(f"{score} in {report.totals.seconds:.1f} s{paid}{rest}.", bold=True)
