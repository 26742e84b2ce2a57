"""Every version of a function body that is one small change away."""

from dataclasses import dataclass

from evalbot.mutation import syntax
from evalbot.mutation.operators import Edit, Operators
from evalbot.plan.syntax_trees import tree_of
from evalbot.spec.step import Language


@dataclass(frozen=True)
class Mutant:
    # Of the body, from 1.
    line: int
    before: str
    after: str
    # The whole body, changed.
    code: str


def mutants_of(language: Language, code: str) -> list[Mutant]:
    """The mutants of the code, in the order of the text.

    Each compiles, and differs from the code and from the others.
    """
    return _variants(Operators(language, inverses=False), code)


def repairs_of(language: Language, code: str) -> list[Mutant]:
    """The mutants, and the changes that undo a mutation: any comparison for another, n - 1…"""
    return _variants(Operators(language, inverses=True), code)


def _variants(operators: Operators, code: str) -> list[Mutant]:
    language, source = operators.language, code.encode(errors="replace")
    seen = {None, syntax.compiled(language, code)}
    variants = []
    for node in syntax.behaviour(tree_of(language, code)):
        for edit in operators.edits(node):
            variant = _applied(edit, source)
            if (normalised := syntax.compiled(language, variant.code)) not in seen:
                seen.add(normalised)
                variants.append(variant)
    return sorted(variants, key=lambda variant: variant.line)


def _applied(edit: Edit, source: bytes) -> Mutant:
    start, end = edit.node.byte_range
    left, right = (edit.context or edit.node).byte_range
    after = edit.after.encode()
    return Mutant(
        line=source.count(b"\n", 0, start) + 1,
        before=source[left:right].decode(),
        after=(source[left:start] + after + source[end:right]).decode(),
        code=(source[:start] + after + source[end:]).decode(),
    )
