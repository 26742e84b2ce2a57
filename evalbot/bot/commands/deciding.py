"""The commands that answer open decisions. Those of one comment make one commit."""

from evalbot.bot.commands.drafting import record_examples
from evalbot.bot.commands.parsing import Command
from evalbot.bot.commands.target import CommandTarget
from evalbot.commands.decide import decide
from evalbot.commands.decisions import situation_of
from evalbot.decisions.pending import open_decisions
from evalbot.errors import Unavailable, UsageError
from evalbot.repo.edits import Edits
from evalbot.repo.patched import Patched
from evalbot.report.headline import headline
from evalbot.results import Report
from evalbot.results.decisions import Decision
from evalbot.wording import quoted_names

# A failure, and a read that goes stale at run time, show only in a replay.
_AFTER_A_REPLAY = ("ignore", "wrong", "recapture", "retire")
_MOST_NAMED = 10


def answer_decisions(target: CommandTarget, commands: list[Command]) -> None:
    actions = list(dict.fromkeys(command.name for command in commands))
    if actions != ["wrong"] and target.resume():
        return
    report = _evidence(target, commands)
    was_open = _open(target, report)
    edits: Edits = {}
    said: list[str] = []
    for command in commands:
        for address, step in _addressed(command, was_open):
            named = _named(address, was_open)
            # Following one rename mends every eval that it affected.
            if named and edits and not _named(address, _open(target, report, edits)):
                continue
            if not named and command.name in _AFTER_A_REPLAY and report and report.totals.error:
                raise Unavailable(f"`{address}` could not be replayed. {headline(report).text}.")
            if named and command.name == "recapture":
                record_examples(target, [named.workflow])
            version = Patched(target.version, dict(edits))
            decided = target.job.complete(
                decide(
                    target.repository,
                    version,
                    address,
                    command.name,
                    step,
                    options=target.options,
                    report=report,
                )
            )
            edits |= decided.edits
            said += decided.said
    target.answer.say(*(f"{line[0].upper()}{line[1:]}." for line in said))
    if edits:
        target.deliver(edits, f"Answer evalbot: {', '.join(actions)}")


def _evidence(target: CommandTarget, commands: list[Command]) -> Report | None:
    """Replays and records only what the commands need, since a job starts without any runs."""
    known = _open(target, None)
    unknown = []
    for command in commands:
        is_offered = any(command.name in decision.actions for decision in known)
        for address in command.arguments or [""]:
            if not _named(address, known) and (address or not is_offered):
                unknown.append((command.name, address))
    project = target.project
    if any(action in ("dismiss", "never") for action, _ in unknown):
        record_examples(target, list(project.workflows))
    addresses = [address for action, address in unknown if action in _AFTER_A_REPLAY]
    if not addresses:
        return None
    # A decision's id holds no slash.
    return target.replay(addresses) if all("/" in a for a in addresses) else target.replay_all()


def _addressed(command: Command, decisions: list[Decision]) -> list[tuple[str, str | None]]:
    """Each decision's address, with the step to repoint to. The only one needs no naming."""
    words, step = command.arguments, None
    if command.name == "repoint" and words and (words[1:] or not _named(words[0], decisions)):
        *words, step = words
    if words:
        return [(_spelt_out(word, decisions), step) for word in words]
    matches = [decision.about for decision in decisions if command.name in decision.actions]
    if not matches:
        raise UsageError(f"No open decision takes `{command.name}`.")
    if len(matches) > 1:
        names = quoted_names(matches[:_MOST_NAMED])
        raise UsageError(f"Say what to {command.name}: {names}.")
    return [(matches[0], step)]


def _spelt_out(word: str, decisions: list[Decision]) -> str:
    """A step's key will do for `workflow:step`, where only one has it."""
    steps = [d.about for d in decisions if d.kind == "candidate" and d.step == word]
    return steps[0] if len(steps) == 1 else word


def _named(address: str, decisions: list[Decision]) -> Decision | None:
    address = _spelt_out(address, decisions)
    return next((d for d in decisions if address in (d.id, d.about)), None)


def _open(
    target: CommandTarget, report: Report | None, edits: Edits | None = None
) -> list[Decision]:
    version = Patched(target.version, dict(edits or {}))
    return open_decisions(situation_of(target.repository, version, report)[0], asked=True)
