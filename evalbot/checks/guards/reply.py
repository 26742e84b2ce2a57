"""Runs a Python check on a reply or on items, and raises where it takes `output` for the text."""

from __future__ import annotations

import ast
from typing import Any, NoReturn

MISTAKE = '`output` is a mapping, not the reply\'s text; write output["text"] or output["data"]'


def _refuse(*_: object) -> NoReturn:
    raise TypeError(MISTAKE)


class Output(dict):  # type: ignore[type-arg]
    # Whether the check has asked something of it, and whether it has taken a field.
    asked = read = False

    __len__ = __iter__ = _refuse

    def __getitem__(self, key: Any) -> Any:
        if not super().__contains__(key):
            _refuse()
        self.read = True
        return super().__getitem__(key)

    def get(self, key: Any, default: Any = None) -> Any:
        self.asked = True
        return self[key] if super().__contains__(key) else default

    def items(self) -> Any:
        self.read = True
        return super().items()

    def values(self) -> Any:
        self.read = True
        return super().values()

    def __contains__(self, key: object) -> bool:
        self.asked = True
        return super().__contains__(key) or _refuse()

    def __bool__(self) -> bool:
        self.asked = True
        return True

    def __eq__(self, other: object) -> bool:
        self.asked = True
        if isinstance(other, str):
            _refuse()
        if isinstance(other, dict) and other.keys() == self.keys():
            self.read = True
        return super().__eq__(other) is True

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __str__(self) -> str:
        return str(self["text"])


class Items(list):  # type: ignore[type-arg]
    def __contains__(self, item: object) -> bool:
        if isinstance(item, str):
            raise TypeError('`output` is a list of mappings, not a text; write output[0]["text"]')
        return super().__contains__(item)


def run(code: str, fields: Any, calls: Any, expected: Any, steps: Any, inputs: Any) -> Any:
    tree: Any = ast.parse("def check(output, calls, expected, steps): pass")
    body = tree.body[0].body
    for statement in ast.parse(code, "<step>").body:
        is_top_level = isinstance(statement, ast.ImportFrom) and (
            statement.module == "__future__" or statement.names[0].name == "*"
        )
        if is_top_level:
            tree.body.insert(-1, statement)
        else:
            body.append(statement)
    scope: dict[str, Any] = {"__name__": "__step__", "inputs": inputs}
    exec(compile(tree, "<step>", "exec", dont_inherit=True), scope)
    if isinstance(fields, list):
        return scope["check"](Items(fields), calls, expected, steps)
    output = Output(fields)
    result = scope["check"](output, calls, expected, steps)
    if output.asked and not output.read:
        _refuse()
    return result
