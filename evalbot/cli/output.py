"""Prints a report, and writes the files that were asked for."""

from collections.abc import Awaitable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click
from msgspec import Struct

from evalbot.cli import process
from evalbot.cli.writing import write_file
from evalbot.report.text import for_log

if TYPE_CHECKING:
    from evalbot.results import Report


class Outputs(Struct, frozen=True):
    as_json: bool = False
    markdown: Path | None = None
    junit: Path | None = None
    html: Path | None = None
    lcov: Path | None = None
    csv: Path | None = None

    def deliver(self, report: "Report", shards: Sequence["Report"] = ()) -> int:
        """Shows a report, merged from any `shards`, and returns its exit code."""
        from evalbot.records.masking import masked_report

        return self.deliver_masked(masked_report(report), shards)

    def deliver_outcome(self, work: Awaitable["Report"]) -> int:
        """Does the API's work, and shows its report, or what was finished if a signal stops it."""

        async def done() -> "Report":
            try:
                return await work
            except BaseException as stop:
                from evalbot.commands.interruption import Interrupted

                if isinstance(stop, Interrupted):
                    self.deliver_masked(stop.report)
                raise

        return self.deliver_masked(process.complete(done()), is_as_stored=True)

    def deliver_masked(
        self, report: "Report", shards: Sequence["Report"] = (), is_as_stored: bool = False
    ) -> int:
        """For a report from the API, which a second masking would only delay."""
        from evalbot.repo.repository import find_root
        from evalbot.results import GridReport

        if self.as_json:
            from evalbot.records.store.runs import Store
            from evalbot.report.json_report import without_commands
            from evalbot.results.dumping import json_pieces

            pieces = Store(find_root(Path.cwd())).pieces_of if is_as_stored else json_pieces
            for piece in pieces(report):
                click.echo(without_commands(piece), nl=False)
            click.echo()
            for problem in report.problems:
                click.echo(for_log(str(problem)), err=True)
        elif isinstance(report, GridReport):
            from evalbot.report.grid_text import grid_terminal

            click.echo(grid_terminal(report))
        else:
            from evalbot.report.terminal import terminal

            click.echo(terminal(report), err=bool(report.problems))
        if self.markdown and isinstance(report, GridReport):
            from evalbot.report.grid_text import grid_comment

            write_file(self.markdown, grid_comment(report) + "\n")
        elif self.markdown:
            from evalbot.report.markdown import comment

            write_file(self.markdown, comment(report))
        if self.junit:
            from evalbot.report.junit import junit

            write_file(self.junit, junit(report))
        if self.lcov:
            from evalbot.report.coverage import lcov

            write_file(self.lcov, lcov(report))
        if self.csv:
            from evalbot.report.spreadsheet import spreadsheet

            write_file(self.csv, spreadsheet(report))
        if self.html:
            from evalbot.report.html.gathering import page_of_report

            write_file(self.html, page_of_report(report, find_root(Path.cwd()), shards))
        return report.exit_code
