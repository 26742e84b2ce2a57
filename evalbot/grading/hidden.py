"""Runs an eval's hidden `check` in its workspace, once the step is over."""

import re

from msgspec import Struct

from evalbot.errors import CannotEvaluate
from evalbot.replay.context import Replay
from evalbot.results import HIDDEN, CheckResult
from evalbot.spec.evals import Case
from evalbot.spec.settings import SandboxSettings


class HiddenResult(Struct, frozen=True):
    """The result of a hidden check.

    Its `actual` is for people alone: no model and no trace may be given it.
    """

    result: CheckResult
    timed_out: bool = False
    error: CannotEvaluate | None = None


async def run_hidden_check(
    case: Case, replay: Replay, sandbox: SandboxSettings
) -> HiddenResult | None:
    check, workspace, live = case.spec.check, case.workspace, replay.workspace
    if not (check and workspace and live):
        return None
    from evalbot.sandbox.workspace_files import parcel_of

    result = CheckResult(
        name="hidden check",
        outcome="error",
        expected={"exit_code": 0},
        index=len(case.spec.expect),
        kind=HIDDEN,
    )
    timeout = check.timeout_secs or sandbox.timeout
    try:
        await live.put(parcel_of(workspace.check_files, sandbox.memory_bytes))
        # Else only the last of several lines would count.
        ran = await live.shell(f"set -e; {check.command}", timeout)
    except CannotEvaluate as error:
        result.message = str(error)
        return HiddenResult(result, error=error)
    result.outcome = "passed" if ran.exit == 0 else "failed"
    result.actual = {"exit_code": ran.exit, "output": ran.output}
    if ran.exit == 127 and _lacks_a_program(check.command, ran.output):
        result.outcome = "error"
        result.message = "the sandbox lacks a program that it names: add that to `sandbox.setup`"
    elif ran.exit is None:
        result.message = f"it timed out after {timeout:g} s"
    elif isinstance(ran.exit, str):
        result.message = f"it was killed ({ran.exit})"
    elif ran.exit:
        result.message = f"it exited with status {ran.exit}"
    return HiddenResult(result, timed_out=ran.exit is None)


def _lacks_a_program(command: str, output: str) -> bool:
    """A path that is not found may be a file that the step had to write."""
    said = re.search(r"^/bin/sh: (?:.*: )?([\w.+-]+): (?:command )?not found\s*\Z", output, re.M)
    return bool(said and said[1] in re.findall(r"[\w./+-]+", command))
