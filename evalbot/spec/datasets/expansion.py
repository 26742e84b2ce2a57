"""An eval file as the evals that it stands for: itself, or one for each of its cases."""

import functools
import posixpath
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace
from pydantic import ValidationError

from evalbot.checks import TEMPLATE_KEYS
from evalbot.documents.document import Document, Place, Reading
from evalbot.errors import InvalidFiles, Problem
from evalbot.repo.version import BadFile, Version
from evalbot.spec import check_slips
from evalbot.spec.checks import Check
from evalbot.spec.datasets.reading import Dataset, as_cases
from evalbot.spec.datasets.references import FROM, Unresolved, has_references, resolved
from evalbot.spec.datasets.rows import Row, inline_rows, laid_over
from evalbot.spec.datasets.workspaces import copies, with_workspaces
from evalbot.spec.evals import Case, CaseFile, EvalFile, Fixtures
from evalbot.spec.hidden_check import spelt_out
from evalbot.spec.input_files import input_files, input_text
from evalbot.spec.metrics import out_of_range
from evalbot.spec.references import in_eval, in_rubrics
from evalbot.spec.validation import Located, explain, require_shallow, validate_reading
from evalbot.spec.workspace import WORKSPACE_KEYS
from evalbot.values import Json, JsonObject, children, dig, leaves, to_text

MOST_PROBLEMS = 50
MOST_SLICES = 100
NO_SLICE = "(none)"
# Stands in for a check that cannot be validated before a case fills it in.
_STAND_IN = {"status": "succeeded"}


class Given(NamedTuple):
    """A name that an eval sets, such as `inputs.team`. A CSV file's note has no root."""

    root: str
    name: str


class _Written(NamedTuple):
    """A check that is yet to be validated."""

    check: Json
    place: Place
    # It has the values for `$from`, and answers for them.
    row: Row
    source: Located


def _names_in(data: JsonObject) -> Iterator[Given]:
    for root in ("trigger", "inputs", "artifacts"):
        if isinstance(data.get(root), dict):
            yield from (Given(root, name) for name in data[root])


class Eval:
    """An eval file, valid as far as can be told without its cases."""

    def __init__(self, eval_id: str, workflow: str, document: Document) -> None:
        data, problems, slips = check_slips.read_with_checks(document)
        self._data: JsonObject = data if isinstance(data, dict) else {}
        checks = self._data.get("expect")
        self._checks: list[Json] = checks if isinstance(checks, list) else []
        self._open: list[int] = []
        if FROM in document.text:
            self._open = [index for index, c in enumerate(self._checks) if has_references(c)]
        checks_elsewhere = self._data.get("cases") or self._data.get("check")
        if self._open or (checks is None and (checks_elsewhere or _turns_expect(self._data))):
            fixed = [_STAND_IN if i in self._open else c for i, c in enumerate(self._checks)]
            data = self._data | {"expect": fixed or [_STAND_IN]}
        try:
            reading = Reading(data, problems, slips)
            spec, self._own_slips = validate_reading(reading, EvalFile, document)
        except InvalidFiles as error:
            raise InvalidFiles(error.problems + self._later_problems(document)) from None
        if checks is None:
            spec = spec.model_copy(update={"expect": []})
        self._eval = Case(eval_id, workflow, document, spec)
        if problems := list(in_eval(self._eval)):
            raise InvalidFiles(problems + self._later_problems(document))
        self._expanded: dict[Dataset | None, list[Case]] = {}
        # Where each case that has a workspace's keys of its own is written.
        self._workspace_rows: dict[Dataset | None, dict[str | None, Row]] = {}
        # Where the cases first set each name.
        self._names: dict[Dataset | None, dict[Given, Located]] = {}
        self._slips: dict[Dataset | None, list[Problem]] = {}

    def _later_problems(self, document: Document) -> list[Problem]:
        """Those of the checks that wait for `$from`, which an invalid file never gets to."""
        known = {} if "cases" in self._data else self._data
        row = Row(document.path, document.line(["expect"]), known)
        return _problems_of(
            [*self._open_checks(row, document), *_in_turns(self._data, row, document)]
        )

    @property
    def file(self) -> str:
        return self._eval.file

    @property
    def workflow(self) -> str:
        return self._eval.workflow

    @property
    def step(self) -> str | None:
        return self._eval.spec.step

    @property
    def document(self) -> Document:
        return self._eval.document

    def rubrics(self) -> Iterator[tuple[Place, Json]]:
        """Those that all cases share, as they are written."""
        for index, check in enumerate(self._checks):
            for key in TEMPLATE_KEYS if isinstance(check, dict) else ():
                if rubric := check.get(key):
                    yield ("expect", index, key), rubric

    def slips(self, version: Version, dataset: Dataset | None = None) -> list[Problem]:
        """Those of the file, and of the cases that were read."""
        of_cases = self._slips.get(dataset or self._own_dataset(version), [])
        return self._own_slips + of_cases[:MOST_PROBLEMS]

    def names_given(
        self, version: Version, dataset: Dataset | None = None
    ) -> tuple[dict[Given, Located], dict[Given, Located]]:
        """Those of the eval itself and those of the cases that were read, with their places."""
        own: dict[Given, Located] = dict.fromkeys(_names_in(self._data), self._eval.document)
        return own, self._names.get(dataset or self._own_dataset(version), {})

    def _own_dataset(self, version: Version) -> Dataset | None:
        if not isinstance(cases := self._eval.spec.cases, str):
            return None
        try:
            return Dataset.of(posixpath.normpath(cases), version.read_text_file(cases))
        except BadFile as error:
            message = str(error)
            beside = posixpath.normpath(posixpath.join(posixpath.dirname(self.file), cases))
            if beside != cases and beside in version.modes():
                message += f"; paths start at the repository's root, so write `{beside}`"
            raise InvalidFiles([self._eval.document.problem(["cases"], message)]) from None

    def paths_named(self, version: Version) -> list[str]:
        """The other files and folders that decide what its evals do."""
        cases = self._eval.spec.cases
        evals = self.evals(version)
        paths = {path for e in evals for path in e.spec.files_named().values()}
        paths |= {path for e in evals for path in (e.spec.start, e.spec.task_path) if path}
        paths = paths.union(*{e.workspace.hidden for e in evals if e.workspace})
        written = self._expanded[self._own_dataset(version)]
        paths |= {path for e in written for path in input_files(e.spec.inputs).values()}
        if isinstance(cases, str):
            paths.add(cases)
        return [posixpath.normpath(path) for path in paths]

    def answer_files(self, version: Version, dataset: Dataset | None = None) -> set[str]:
        """The files outside evals/ that say what it expects: its cases, and a one-off eval."""
        cases = self._eval.spec.cases
        found = {version.resolve(cases)} if isinstance(cases, str) else set()
        if not self.file.startswith("evals/") or version.link_target(self.file):
            found.update(copies(self.file, self._eval.document.text, version))
        if dataset:
            found.update(copies(dataset.file, dataset.content, version))
        return {path for path in found if not path.startswith("evals/")}

    def evals(self, version: Version, dataset: Dataset | None = None) -> list[Case]:
        """`dataset` takes the place of the file's own cases."""
        dataset = dataset or self._own_dataset(version)
        if dataset not in self._expanded:
            alone = dataset is None and self._eval.spec.cases is None
            self._expanded[dataset] = [self._alone()] if alone else self._cases(dataset)
        evals = self._expanded[dataset]
        self._require_files(evals, version)
        evals = _with_input_files(evals, version)
        if not any(case.spec.has_workspace for case in evals):
            return evals
        texts: dict[str, str | bytes] = {self.file: self._eval.document.text}
        texts |= {dataset.file: dataset.content} if dataset else {}
        return with_workspaces(evals, version, self._workspace_rows.get(dataset, {}), texts)

    def _require_files(self, evals: list[Case], version: Version) -> None:
        problems = []
        for place, path in {item for case in evals for item in case.spec.files_named().items()}:
            try:
                (version.read if place[0] == "stubs" else version.text)(path)
            except BadFile as error:
                problems.append(self._eval.document.problem(place, str(error)))
        if problems:
            raise InvalidFiles(problems)

    def _alone(self) -> Case:
        if not (self._open or _turns_expect(self._data)):
            return self._eval
        whole = self._eval
        row = Row(whole.file, whole.document.line(["expect"]), self._data)
        try:
            checks = self._with_own_checks(row, _in_turns(self._data, row, whole.document))
        except Unresolved as path:
            # It may be meant for `--dataset`.
            return replace(whole, lacks=str(path))
        return whole.having(expect=checks)

    def _cases(self, dataset: Dataset | None) -> list[Case]:
        problems: list[Problem] = []
        evals: list[Case] = []
        first_lines: dict[str | None, int] = {}
        names = self._names[dataset] = {}
        slips = self._slips[dataset] = []
        for row in self._rows(dataset, problems, slips):
            try:
                evals.append(case := self._case(row, slips))
            except InvalidFiles as error:
                problems += (problem for problem in error.problems if problem not in problems)
            else:
                if case.case_id in first_lines:
                    first = f"the first is on line {first_lines[case.case_id]}"
                    problems.append(
                        row.problem(["case_id"], f"`{case.case_id}` is given twice; {first}")
                    )
                first_lines.setdefault(case.case_id, row.number)
                for given in (*_names_in(row.data), *(Given("", note) for note in row.notes)):
                    if given not in names:
                        names[given] = Row(row.file, row.header_line or row.number, None)
                if own := [key for key in WORKSPACE_KEYS if key in row.data]:
                    rows = self._workspace_rows.setdefault(dataset, {})
                    rows[case.case_id] = Row(row.file, row.number, own)
            if len(problems) >= MOST_PROBLEMS:
                problems.append(row.problem([], "the cases after this one were not read"))
                break
        if not (evals or problems):
            empty = "has no cases, so nothing would be tested"
            where = Problem(dataset.file, 1, empty) if dataset else None
            problems.append(where or self._eval.document.problem(["cases"], empty))
        if not problems and (mistake := _slicing_mistake(evals)):
            problems.append(self._eval.document.problem(["by"], mistake))
        if not problems and (metrics := self._eval.spec.metrics):
            mistakes = out_of_range(metrics, evals[0].spec.expect)
            problems += (self._eval.document.problem(["metrics"], said) for said in mistakes)
        if problems:
            raise InvalidFiles(problems + self._own_slips + slips[:MOST_PROBLEMS])
        if self._eval.is_measured:
            return [replace(case, dataset_size=len(evals)) for case in evals]
        return evals

    def _rows(
        self, dataset: Dataset | None, problems: list[Problem], slips: list[Problem]
    ) -> list[Row]:
        if dataset is None:
            return as_cases(inline_rows(self._eval.document, self._data["cases"]), self._data)
        return dataset.rows(self._data, problems, slips)

    def _case(self, row: Row, slips: list[Problem]) -> Case:
        whole, data = self._eval, row.data
        require_shallow(data, row)
        if isinstance(data, dict):
            data = {key: self._merged(key, value) for key, value in data.items()}
        given = data if isinstance(data, dict) else {}
        known = Row(row.file, row.number, self._data | given, row.cells)
        has_own_turns = dig(row.data, "scenario", "turns") is not None
        written = [_Written(c, ("expect", i), known, known) for i, c in _listed(given, "expect")]
        if has_own_turns:
            written += _in_turns(given, known, known)
        else:
            written += _in_turns(self._data, known, whole.document)
        try:
            case, found = validate_reading(Reading(data, [], []), CaseFile, row)
        except InvalidFiles as error:
            raise InvalidFiles(error.problems + _problems_of(written)) from None
        slips += found
        try:
            checks = self._with_own_checks(known, written)
        except Unresolved as path:
            paths = (".".join(map(str, place)) for place, _ in leaves(given))
            alike = next((own for own in paths if own.casefold() == str(path).casefold()), None)
            hint = f", only `{alike}`: capitals count" if alike and alike != str(path) else ""
            raise InvalidFiles([row.problem([], f"has no `{path}` for `{FROM}`{hint}")]) from None
        for index in self._open:
            if slip := check_slips.in_check(checks[index].given):
                slips.append(row.problem(("expect", index, "matches"), slip))
        if not (checks or case.check or whole.spec.check):
            raise InvalidFiles([row.problem([], "neither this case nor its eval has `expect`")])
        if problems := list(in_rubrics(checks[len(self._checks) :], row)):
            raise InvalidFiles(problems)
        own = {
            key: getattr(case, key) for key in case.model_fields_set & Fixtures.model_fields.keys()
        }
        return Case(
            whole.id,
            whole.workflow,
            whole.document,
            self._for_cases,
            case.case_id,
            own=own | {"expect": checks},
            case_at=(row.file, row.number),
            shared_checks=len(self._checks),
            has_own_turns=has_own_turns,
            must_pass=case.must_pass,
            slice=whole.spec.by and _slice_of(known.data, whole.spec.by),
        )

    @functools.cached_property
    def _for_cases(self) -> EvalFile:
        return self._eval.spec.model_copy(update={"cases": None})

    def _merged(self, key: str, value: Json) -> Json:
        under = self._data.get(key)
        if key == "stubs" and isinstance(under, dict) and isinstance(value, dict):
            return under | value
        if key == "check":
            return laid_over(spelt_out(under), spelt_out(value))
        return laid_over(under, value)

    def _open_checks(self, row: Row, document: Document) -> list[_Written]:
        return [_Written(self._checks[i], ("expect", i), row, document) for i in self._open]

    def _with_own_checks(self, row: Row, others: Iterable[_Written]) -> list[Check]:
        """The eval's own, filled in from the row, and then the others."""
        checks = self._eval.spec.expect[: len(self._checks)]
        filled = _validated([*self._open_checks(row, self._eval.document), *others])
        for index in self._open:
            checks[index] = filled.pop(0)
        return checks + filled


def _with_input_files(cases: list[Case], version: Version) -> list[Case]:
    texts: dict[str, str] = {}
    filled = []
    for case in cases:
        if files := input_files(case.spec.inputs):
            try:
                texts |= {p: input_text(p, version) for p in files.values() if p not in texts}
                inputs = case.spec.inputs | {name: texts[path] for name, path in files.items()}
            except BadFile as error:
                raise InvalidFiles(
                    [Problem(*case.case_at or case.where_is(["inputs"]), str(error))]
                ) from None
            case = case.having(inputs=inputs)
        filled.append(case)
    return filled


def _slice_of(data: Json, column: str) -> str:
    value = dig(data, *column.split("."))
    return NO_SLICE if value in (None, "") else to_text(value)


def _slicing_mistake(cases: list[Case]) -> str | None:
    column, slices = cases[0].spec.by, {case.slice for case in cases}
    if slices == {NO_SLICE}:
        return f"no case has `{column}`; a column is a path such as `inputs.language`"
    if len(slices) > MOST_SLICES:
        return f"`{column}` has {len(slices):,} values, and the most is {MOST_SLICES}"
    return None


def _turns_expect(data: JsonObject) -> bool:
    return any(dig(turn, "expect") for _, turn in children(dig(data, "scenario", "turns")))


def _listed(data: Json, *path: str) -> Iterable[tuple[int, Json]]:
    """Anything but a list is the file model's to refuse."""
    return enumerate(found) if isinstance(found := dig(data, *path), list) else ()


def _in_turns(data: JsonObject, row: Row, source: Located) -> Iterator[_Written]:
    for number, turn in _listed(data, "scenario", "turns"):
        for index, check in _listed(turn, "expect"):
            place = "scenario", "turns", number, "expect", index
            at_fault = row
            if isinstance(source, Document) and not has_references(check):
                at_fault = Row(source.path, source.line(place), row.data)
            yield _Written(check, place, at_fault, source)


def _validated(written: list[_Written]) -> list[Check]:
    """Raises the problems of all at once, or else the first path that `$from` does not find."""
    checks, problems, lacking = [], [], []
    for each in written:
        try:
            checks.append(_check(*each))
        except InvalidFiles as error:
            problems += error.problems
        except Unresolved as path:
            lacking.append(path)
    if problems or lacking:
        raise InvalidFiles(problems) if problems else lacking[0]
    return checks


def _problems_of(written: list[_Written]) -> list[Problem]:
    try:
        with suppress(Unresolved):
            _validated(written)
    except InvalidFiles as error:
        return error.problems
    return []


def _check(written: Json, place: Place, row: Row, source: Located) -> Check:
    """A value that came from the row is the row's fault, and the rest the check's."""
    try:
        is_mapping = isinstance(written, dict)
        check = resolved(written, row.data, row.cells or {}) if is_mapping else Check.of(written)
        match place:
            case ["scenario", "turns", int(turn), "expect", int(index)]:
                check = check.in_turn(turn, index)
                if problems := list(in_rubrics([check], source)):
                    raise InvalidFiles(problems)
    except ValidationError as error:
        details = error.errors()
        misspelt = any(detail["type"] == "extra_forbidden" for detail in details)
        where = source if misspelt else row
        raise InvalidFiles(explain(details, Check.keys(), where, place)) from None
    except ValueError as error:
        raise InvalidFiles([source.problem(place, str(error))]) from None
    return check
