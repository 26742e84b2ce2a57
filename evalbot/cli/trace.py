import click

from evalbot.cli import flags, reading

_NUMBER = click.IntRange(1)


@click.group("trace")
def command() -> None:
    """Read replays turn by turn."""


def _of_one_replay(name: str, summary: str) -> None:
    @command.command(name, help=f"{summary}; by default, the newest run's worst.")
    @reading.run_argument
    @reading.eval_option
    @click.option("--sample", type=_NUMBER, help="Which sample, from 1.")
    @click.option("--base", is_flag=True, help="Of a check: the replay on the base.")
    @flags.json_flag
    def read(run: str, key: str | None, sample: int | None, base: bool, as_json: bool) -> int:
        from evalbot.records.analysis.trace import trace
        from evalbot.report.traces import in_brief, in_full

        with reading.open_history() as history:
            found = trace(history, run, key, sample, "base" if base else "head")
        return reading.say(found, as_json, in_full if name == "show" else in_brief)


_of_one_replay("show", "Print a replay in full")
_of_one_replay("steps", "Print a replay with a line for each event")


@command.command("diff")
@reading.two_runs
@reading.eval_option
@click.option("--samples", type=(_NUMBER, _NUMBER), metavar="N M", help="Which sample of each.")
@flags.json_flag
def diff(
    before: str | None,
    after: str | None,
    key: str | None,
    samples: tuple[int, int] | None,
    as_json: bool,
) -> int:
    """Mark where two replays first part; by default, those of the case that changed most."""
    from evalbot.records.analysis.trace import trace_diff
    from evalbot.report.traces import side_by_side

    with reading.open_history() as history:
        return reading.say(trace_diff(history, before, after, key, samples), as_json, side_by_side)


@command.command("report")
@reading.run_argument
@reading.eval_option
@flags.json_flag
def report(run: str, key: str | None, as_json: bool) -> int:
    """Sum up a run's traces by step and by tool."""
    from evalbot.records.analysis.trace import trace_report
    from evalbot.report.traces import summed_up

    with reading.open_history() as history:
        return reading.say(trace_report(history, run, key), as_json, summed_up)
