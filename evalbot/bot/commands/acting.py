"""Hands each command to the code that carries it out."""

from evalbot.bot.commands.comparing import compare
from evalbot.bot.commands.deciding import answer_decisions
from evalbot.bot.commands.drafting import draft
from evalbot.bot.commands.parsing import USAGE, Command
from evalbot.bot.commands.target import CommandTarget
from evalbot.bot.commands.updating import accept_change
from evalbot.report.markdown_text import Markdown, code


def act(target: CommandTarget, commands: list[Command]) -> None:
    first = commands[0]
    match first.name:
        case "rerun":
            target.rerun(first.arguments)
        case "fix":
            target.fix(first.to_pull_request, first.may_revert)
        case "apply":
            target.apply()
        case "update":
            accept_change(target, first.arguments)
        case "compare":
            compare(target, first.arguments)
        case "draft":
            draft(target, next(iter(first.arguments), None))
        case _:
            answer_decisions(target, commands)


def help_table() -> Markdown:
    rows = "".join(
        f"| {code(f'/eval {name} {usage.arguments}')} | {usage.does} |\n"
        for name, usage in USAGE.items()
    )
    return Markdown(
        f"| Command | What it does |\n|---|---|\n{rows}\n"
        "For a fork or Dependabot, `rerun` and `fix` take the head's whole SHA."
    )
