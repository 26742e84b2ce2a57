"""`run --record`: writes what `egress` let through into the evals, as stubs."""

from evalbot import loading
from evalbot.commands.targets import Targets
from evalbot.documents.editing import CannotEdit, set_value
from evalbot.matching.requests import HTTP_TOOL
from evalbot.privacy.contacts import Scrubber
from evalbot.records.requests import Indistinct, is_a_request, stubs_of
from evalbot.repo import edits
from evalbot.repo.repository import Repository
from evalbot.repo.version import BadFile
from evalbot.results import Report, ToolCall
from evalbot.spec.evals import Case, Stub
from evalbot.values import JsonObject, dig, to_json
from evalbot.wording import plural


def record_answers(repository: Repository, targets: Targets, report: Report) -> list[str]:
    """Returns what there is to say of each file."""
    project = loading.load(repository.version(None))
    evals = {case.key: case for case in targets.evals(project)}
    notes: list[str] = []
    new: dict[str, tuple[Case, list[list[ToolCall]]]] = {}
    for result in report.evals:
        calls = [c for c in result.calls if is_a_request(c) and c.source == "live" and not c.error]
        for url in {call.args["url"] for call in calls if call.http and call.http.is_binary}:
            notes.append(f"{result.key}: `{url}` gave no text; save it, and stub it with `file`")
        if all(call.http and call.http.is_binary for call in calls):
            continue
        case = evals[result.key]
        if case.spec.stubs.get(HTTP_TOOL, []) != [Stub(**s) for s in _written(case)]:
            notes.append(f"{result.key}: not recorded, as the case has `{HTTP_TOOL}` stubs itself")
            continue
        # The cases of an eval share its stubs.
        new.setdefault(case.file, (case, []))[1].append(calls)
    changes: edits.Edits = {}
    for file, (case, replays) in new.items():
        try:
            # What the eval asks about, or expects, has to be in the answers as it is there.
            beside = to_json(case.document.parse()[0])
            stubs = Scrubber(beside).mask(stubs_of(*replays, beside=beside))
            changes[file] = _with_stubs(project.version.read(file), case, stubs)
            notes.append(f"{file}: recorded {plural(len(stubs), 'answer')}")
        except Indistinct as url:
            why = f"its cases' requests to `{url}` differ only in secrets or personal data"
            notes.append(f"{file}: not recorded, as {why}")
        except (CannotEdit, BadFile) as error:
            notes.append(f"{file}: not recorded: {error}")
    edits.apply(repository.root, changes)
    return notes or ["nothing to record: `egress` let no request through"]


def _written(case: Case) -> list[JsonObject]:
    stubs = dig(case.document.parse()[0], "stubs", HTTP_TOOL) or []
    return stubs if isinstance(stubs, list) else [stubs]


def _with_stubs(data: bytes, case: Case, stubs: list[JsonObject]) -> bytes:
    place = "stubs", HTTP_TOOL
    written = dig(case.document.parse()[0], *place)
    if not isinstance(written, list):
        return set_value(data, place, _written(case) + stubs, before="expect")
    # One by one, which keeps the comments between those that are there.
    for index, stub in enumerate(stubs, len(written)):
        data = set_value(data, (*place, index), stub)
    return data
