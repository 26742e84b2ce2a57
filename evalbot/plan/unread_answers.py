"""What cases give under `expected`, and nothing reads."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from evalbot.errors import Problem
from evalbot.spec.evals import Case
from evalbot.spec.project import Project

# The name under which a case has people's verdicts, which `evalbot judge` reads.
HUMAN = "human"
# In `$from`, a rubric or code. With no name after it, any name may be read.
_READ = re.compile(
    r"""\bexpected\b(?!["']?:\s)"""
    r"""(?:\??\.(?!(?:get|items|keys|values)\()(?P<name>\w+)|(?:\.get\(|\[)\s*["'](?P<key>\w+))?"""
)


def answers_read(text: str) -> set[str | None]:
    """The names under `expected` that a text reads. None stands for any."""
    return {read["name"] or read["key"] for read in _READ.finditer(text)}


def unread_answers(evals: Iterable[Case], project: Project) -> Iterator[Problem]:
    """Several evals may share a dataset, each reading a part."""
    by_file: dict[str, list[Case]] = defaultdict(list)
    for case in evals:
        if case.case_at and isinstance(case.spec.expected, dict):
            by_file[case.case_at[0]].append(case)
    for file, cases in by_file.items():
        readers = cases + [e for e in project.evals.values() if e.case_at and e.case_at[0] == file]
        # What a case's own checks read is not kept.
        if any(len(e.spec.expect) > e.shared_checks for e in readers):
            continue
        workflows = (project.workflows.get(name) for name in {e.workflow for e in readers})
        documents = {e.document for e in readers}
        documents |= {w.document for w in workflows if w and w.scorers}
        read = {name for document in documents for name in answers_read(document.text)}
        if None in read:
            continue
        read.add(HUMAN)
        for case in cases:
            for name in case.spec.expected:
                if case.case_at and (word := re.split(r"\W", name)[0]) not in read:
                    read.add(word)
                    remedy = f"add one such as {{contains: {{$from: expected.{name}}}}}"
                    yield Problem(*case.case_at, f"no check reads `expected.{name}`; {remedy}")
