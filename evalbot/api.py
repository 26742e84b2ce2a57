"""Runs and checks evals from Python: in a script, a notebook, a thread or an async test.

The work is done in a process of evalbot's own, which has the caller's environment. So the caller's
signals, event loop and libraries are left alone, and evalbot's limits hold in any thread.
"""

import os
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack

from evalbot.errors import UsageError
from evalbot.wording import suggestion
from evalbot.worker import Work, aperform, perform

if TYPE_CHECKING:
    from evalbot.results import Report

StrPath = str | os.PathLike[str]

MOST_REPEATS = 1000


class ReplayKeywords(TypedDict, total=False):
    """The keywords that `run` and `check` share."""

    # Work in this folder, as `-C`. Default: the current one.
    folder: StrPath | None
    # Samples to take of each eval.
    repeat: int | None
    # False neither reads nor writes cached model replies, as `--no-cache`.
    cache: bool
    # Where code runs. Default: as evalbot.yaml says.
    sandbox: Literal["auto", "docker", "local"] | None
    # True gives the selection and `report.estimate`, and replays nothing.
    dry_run: bool
    # "I/N" does part I of N, from 1.
    shard: str | None
    # A name for the run, kept with it.
    label: str | None
    # True shows a bar on standard error, if that is a terminal.
    progress: bool


class RunKeywords(ReplayKeywords, total=False):
    """The keywords of `run`."""

    # Read this branch, tag or commit, not the working tree.
    ref: str | None
    # Take the cases from this JSONL, JSON, YAML, CSV or Excel file.
    dataset: StrPath | None
    # Run this batch of evalbot.yaml.
    batch: str | None
    # Also replay on these commits, checkouts or folders of changed files: `report.grid`.
    variant: StrPath | Sequence[StrPath] | None
    # Replay with these models in place of the steps' own. One alone is set beside those.
    model: str | Sequence[str] | None
    # True writes the answers that `egress` lets through into the evals, as stubs.
    record: bool
    # True gives `report.coverage`: the code and prompt text that the evals reach.
    coverage: bool


class CheckKeywords(ReplayKeywords, total=False):
    """The keywords of `check`."""

    # The change. Default: the working tree.
    head: str | None
    # False does not look for a fix, as `--no-fix`.
    fix: bool


def run(*selectors: StrPath, **keywords: Unpack[RunKeywords]) -> "Report":
    """Replays evals, all or those selected, and stores the run, as `evalbot run` does.

    A selector is an eval's id, a glob of ids, a workflow, `WORKFLOW:STEP`, `tag:NAME` or a file.
    The keywords are `folder`, `ref`, `dataset`, `batch`, `variant`, `model`, `repeat`, `cache`,
    `sandbox`, `dry_run`, `shard`, `label`, `progress`, `record` and `coverage`.

    The report has the fields of the JSON report, with secrets masked. Failed evals and invalid
    files (`report.problems`) raise nothing, so test `report.gate == "passed"`. A draft or an
    ignored eval fails without shutting the gate, so test `report.totals.failed == 0` too. A wrong
    selector, ref or value raises `UsageError`, which like any expected fault is an `EvalbotError`.
    """
    return perform(*_running(selectors, keywords))


async def arun(*selectors: StrPath, **keywords: Unpack[RunKeywords]) -> "Report":
    """Replays evals as `run` does, without blocking. Cancelling it stops the spending."""
    return await aperform(*_running(selectors, keywords))


def check(base: str, **keywords: Unpack[CheckKeywords]) -> "Report":
    """Says what a change broke, against its merge base with `base`, as `evalbot check` does.

    The keywords are `folder`, `head`, `fix`, `repeat`, `cache`, `sandbox`, `dry_run`, `shard`,
    `label` and `progress`. The report and the errors are as for `run`, and each replayed eval has
    a `verdict`, such as "regression".
    """
    return perform(*_checking(base, keywords))


async def acheck(base: str, **keywords: Unpack[CheckKeywords]) -> "Report":
    """Checks a change as `check` does, without blocking. Cancelling it stops the spending."""
    return await aperform(*_checking(base, keywords))


def _running(
    selectors: Sequence[StrPath], keywords: Mapping[str, object]
) -> tuple["Work[Report]", Path]:
    for selector in selectors:
        if not isinstance(selector, str | os.PathLike):
            raise UsageError(f"a selector is text, not {selector!r}; give several as `run(*them)`")
    valid, folder = _validated(keywords, RunKeywords.__annotations__)
    return partial(_run, [os.fspath(selector) for selector in selectors], **valid), folder


def _checking(base: str, keywords: Mapping[str, object]) -> tuple["Work[Report]", Path]:
    if not isinstance(base, str):
        raise UsageError(f"`base` names a branch, tag or commit, and {base!r} does not")
    valid, folder = _validated(keywords, CheckKeywords.__annotations__)
    return partial(_check, base, **valid), folder


def _validated(
    keywords: Mapping[str, object], known: Collection[str]
) -> tuple[dict[str, Any], Path]:
    """The keywords as plain values, and apart from them the folder."""
    valid: dict[str, Any] = {}
    for name, value in keywords.items():
        if name not in known:
            raise TypeError(f"there is no keyword `{name}`{suggestion(name, known)}")
        if name in ("variant", "model") and value is not None:
            several = value if isinstance(value, list | tuple) else [value]
            valid[name] = [_plain(name, "" if one is None else one) for one in several]
        else:
            valid[name] = _plain(name, value)
    folder = Path(valid.pop("folder", None) or ".")
    if not folder.is_dir():
        raise UsageError(f"`{folder}` is not a folder")
    return valid, folder


def _plain(name: str, value: object) -> object:
    value = os.fspath(value) if isinstance(value, os.PathLike) else value
    if name in ("cache", "coverage", "dry_run", "fix", "progress", "record"):
        is_valid, wanted = isinstance(value, bool), "True or False"
    elif name == "repeat":
        is_valid = value is None or (type(value) is int and 1 <= value <= MOST_REPEATS)
        wanted = f"from 1 to {MOST_REPEATS}"
    elif name == "sandbox":
        is_valid, wanted = value in (None, "auto", "docker", "local"), "auto, docker or local"
    else:
        is_valid, wanted = isinstance(value, str | None), "text"
    if not is_valid:
        raise UsageError(f"`{name}` is {wanted}, not {value!r}")
    return value


# What follows runs in evalbot's own process, which alone needs the imports.


async def _run(
    selectors: list[str],
    ref: str | None = None,
    dataset: str | None = None,
    batch: str | None = None,
    variant: list[str] | None = None,
    model: list[str] | None = None,
    record: bool = False,
    coverage: bool = False,
    **keywords: Any,
) -> "Report":
    from evalbot.commands import run
    from evalbot.commands.invocation import from_root, open_repository, options_from
    from evalbot.commands.targets import Targets
    from evalbot.records.masking import masked_report

    options, cases = options_from(**keywords), None if dataset is None else Path(dataset)
    if record and (ref or variant or model or options.dry_run):
        raise UsageError("--record cannot be combined with --ref, --variant, --model or --dry-run")
    with open_repository() as repository:
        root = repository.root
        targets = Targets(from_root(selectors, root), batch, cases, files_from=root)
        if not (variant or model):
            report = await run.run(repository, targets, ref, options, coverage)
            if record and not report.problems:
                from evalbot.commands.recording import record_answers

                report.warnings += record_answers(repository, targets, report)
            from evalbot.commands.keeping import keep

            return keep(report, repository)
        if coverage:
            raise UsageError("--variant and --model cannot be combined with --coverage")
        from evalbot.commands.grid import run_grid

        grid = await run_grid(repository, targets, ref, variant or [], model or [], options)
        return masked_report(grid)


async def _check(base: str, head: str | None = None, fix: bool = True, **keywords: Any) -> "Report":
    from evalbot.commands.check import check, versions
    from evalbot.commands.invocation import open_repository, options_from
    from evalbot.commands.keeping import keep

    options = options_from(**keywords)
    with open_repository() as repository:
        old, new = versions(repository, base, head)
        report = await check(repository, old, new, options, "unasked" if fix else "off")
        return keep(report, repository)
