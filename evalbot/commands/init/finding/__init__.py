"""Finds the ways into a repository's app by reading its files. None of its code runs."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from evalbot.commands.init.finding import agents, functions, servers
from evalbot.commands.init.finding.entry import Entry
from evalbot.commands.init.finding.python_code import PythonCode
from evalbot.plan.own_code.imports import ImportGraph, Needs

_NOT_THE_APP = re.compile(
    r"(^|/)(\.[^/]+|tests?|__tests__|node_modules|site-packages|vendor|dist|build|workflows)/"
    r"|(^|/)(test_[^/]*|conftest\.py)$|[._](test|spec|min|d)\.\w+$"
)
_BESIDE_THE_APP = re.compile(r"(^|/)(examples?|samples?|scripts?|docs?|evals?|benchmarks?)/")


@dataclass(frozen=True)
class Found:
    # The likeliest first.
    entries: list[Entry]
    # The Python files that use a model.
    with_a_model: list[str]


def find(graph: ImportGraph, start: str | None = None) -> Found:
    """With `start`, it reads only that file and what it imports."""

    def own(paths: frozenset[str]) -> list[str]:
        if start:
            return sorted(paths & graph.followed(Needs({start}), ()).files)
        return sorted(path for path in paths if not _NOT_THE_APP.search(path))

    code = PythonCode(graph, own(graph.python.sources))
    manifests = sorted(p for p in graph.app.glob("**/langgraph.json") if not _NOT_THE_APP.search(p))
    apps = list(servers.servers(code))
    # An agent comes before its server, which may need a database before it starts.
    kinds: list[Iterable[Entry]] = [
        (entry for manifest in manifests for entry in agents.listed_graphs(manifest, code)),
        agents.agents(code),
        (entry for entry in apps if entry.likelihood[0]),
        functions.python_functions(code),
        functions.javascript_functions(own(graph.javascript.sources), graph),
        (entry for entry in apps if not entry.likelihood[0]),
    ]
    entries: dict[str, Entry] = {}
    for kind in kinds:
        for entry in sorted(kind, key=lambda entry: entry.likelihood, reverse=True):
            entries.setdefault(entry.call, entry)
    ranked = sorted(entries.values(), key=lambda entry: bool(_BESIDE_THE_APP.search(entry.path)))
    return Found(ranked, sorted({symbol.path for symbol in code.using_a_model}))
