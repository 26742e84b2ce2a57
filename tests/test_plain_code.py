"""A rule of style that no linter has: write `text if flag else ""`, not `text * flag`."""

import ast
from pathlib import Path

import pytest

import evalbot

PREDICATES = ("bool", "isinstance", "any", "all", "startswith", "endswith")
FLAG_PREFIXES = ("is_", "has_", "may_", "was_", "with_", "no_")


def is_condition(node):
    match node:
        case ast.Compare() | ast.UnaryOp(op=ast.Not()):
            return True
        case ast.BoolOp(values=values):
            return any(map(is_condition, values))
        case ast.Call(func=function):
            return is_condition(function)
        case ast.Name(id=name) | ast.Attribute(attr=name):
            return name in PREDICATES or name.lstrip("_").startswith(FLAG_PREFIXES)
    return False


def lines_that_multiply_by_a_condition(source):
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.BinOp(left, ast.Mult(), right) if is_condition(left) or is_condition(right):
                yield node.lineno


@pytest.mark.parametrize(
    "source", ['"s" * (n > 1)', 'f"{x}" * bool(x)', "[x] * self.is_last", '(not x) * "a"']
)
def test_the_rule_knows_a_condition(source):
    assert list(lines_that_multiply_by_a_condition(source)) == [1]


def test_nothing_is_multiplied_by_a_condition():
    found = []
    for file in Path(evalbot.__file__).parent.rglob("*.py"):
        lines = lines_that_multiply_by_a_condition(file.read_text("utf-8"))
        found += [f"{file}:{line}" for line in lines]
    assert found == []
