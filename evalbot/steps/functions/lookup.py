"""Finds the function that a `call` names."""

import posixpath

from evalbot.plan.own_code.imports import ImportGraph
from evalbot.plan.own_code.python_syntax import Import
from evalbot.spec.targets import Target, python_roots, target_paths
from evalbot.steps.functions import javascript_signatures, python_signatures
from evalbot.steps.functions.signatures import NotFound, Signature
from evalbot.wording import suggestion


class NoFile(NotFound):
    def __init__(self, target: Target, hint: str) -> None:
        what = "file" if target.is_path else "module"
        ending = hint or ", or git ignores it"
        super().__init__(f"the repository has no {what} `{target.module}`{ending}")
        self.has_near_miss = bool(hint)


def file_of(target: Target, language: str, cwd: str | None, graph: ImportGraph) -> str:
    if found := graph.app.existing(target_paths(target, cwd)):
        return found[0]
    sources = graph.python.sources if language == "python" else graph.javascript.sources
    known = sources if target.is_path else _module_names(sources, python_roots(cwd))
    # A file of that name in another folder is likelier than one that is spelt alike.
    tail = ("/" if target.is_path else ".") + target.module
    moved = sorted((name for name in known if name.endswith(tail)), key=len)
    hint = suggestion(moved[0], moved) if moved else suggestion(target.module, sorted(known))
    raise NoFile(target, hint)


def signature_of(
    target: Target, language: str, cwd: str | None, graph: ImportGraph
) -> Signature | None:
    """The target's signature. Raises `NotFound`. None if only running the file would tell."""

    def python_module(wanted: Import, importer: str) -> tuple[str, bytes] | None:
        files = graph.python.files_of(wanted, importer, python_roots(cwd))
        return (files[-1], graph.app.read(files[-1])) if files else None

    def javascript_module(specifier: str, importer: str) -> tuple[str, bytes] | None:
        files = graph.javascript.files_of(specifier, posixpath.dirname(importer))
        return (files[0], graph.app.read(files[0])) if files else None

    path = file_of(target, language, cwd, graph)
    source = graph.app.read(path)
    if language == "python":
        return python_signatures.signature(path, source, target.name, python_module)
    return javascript_signatures.signature(path, source, target.name, javascript_module)


def _module_names(sources: frozenset[str], roots: list[str]) -> frozenset[str]:
    names = set()
    for root in roots:
        prefix = f"{root}/".lstrip("/")
        for path in sources:
            if path.startswith(prefix):
                module = path.removeprefix(prefix).removesuffix(".py").removesuffix("/__init__")
                names.add(module.replace("/", "."))
    return frozenset(names)
