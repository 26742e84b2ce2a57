from typing import TYPE_CHECKING, Any

import click

from evalbot.cli import flags, process
from evalbot.cli.writing import apply_edits
from evalbot.report.text import for_log, one_line

if TYPE_CHECKING:
    from evalbot.commands.decide import Decided
    from evalbot.repo.edits import Edits


@click.command("decide")
@click.argument("address", metavar="ID")
@click.argument("action")
@click.argument("step", required=False)
@click.option("--base", metavar="REF", help="For `fix`: a version on which the eval passed.")
@click.option("--apply", "saves", is_flag=True, help="For `fix`: write it to the working tree.")
@flags.sandbox_option
@flags.json_flag
def command(
    address: str,
    action: str,
    step: str | None,
    base: str | None,
    saves: bool,
    sandbox: Any,
    as_json: bool,
) -> int:
    """Answer an open decision. ID may also be the eval's id, or WORKFLOW:STEP.

    \b
    failure    fix | wrong | ignore
    orphaned   repoint STEP | retire
    stale      recapture | retire
    draft      accept | discard
    candidate  draft | dismiss | never
    """
    from evalbot.commands.decide import decide
    from evalbot.commands.progress import progress_for_stderr
    from evalbot.engine.options import Options
    from evalbot.report.runs import warning_lines

    if action != "fix" and (base or saves):
        raise click.UsageError("--base and --apply go with `fix`")
    options = Options(sandbox, progress=progress_for_stderr())
    with flags.open_repository() as repository:
        old = repository.commit(repository.merge_base(base, "HEAD")) if base else None
        tree = repository.working_tree()
        decided = process.complete(
            decide(repository, tree, address, action, step, options=options, base=old)
        )
    edits = {} if decided.fixed and not saves else decided.edits
    apply_edits(repository.root, edits)
    if decided.fixed and edits:
        decided.fixed.report.fixes[0].applied = True
    click.echo(warning_lines(decided.warnings), err=True, nl=False)
    click.echo(_json(decided, edits) if as_json else _text(decided, edits))
    return decided.exit_code


def _json(decided: "Decided", edits: "Edits") -> str:
    from evalbot.records.masking import masked_report
    from evalbot.report.json_report import json_line

    return json_line(
        {
            "decision": decided.decision.model_dump(),
            "action": decided.action,
            "written": [path for path, data in edits.items() if data is not None],
            "deleted": [path for path, data in edits.items() if data is None],
            "said": decided.said,
            "drafted": decided.drafted and decided.drafted.model_dump(),
            "report": decided.fixed and masked_report(decided.fixed.report).model_dump(),
        }
    )


def _text(decided: "Decided", edits: "Edits") -> str:
    from evalbot.records.masking import masked_report
    from evalbot.report import drafts, terminal

    if decided.drafted:
        return drafts.terminal(decided.drafted)
    if decided.fixed:
        return terminal.terminal(masked_report(decided.fixed.report))
    files = [f"{'deleted' if data is None else 'wrote'} {path}" for path, data in edits.items()]
    return for_log("\n".join(map(one_line, [*files, *decided.said])))
