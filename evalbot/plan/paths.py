"""Paths into the names that a step sees, such as `steps.fetch.output.body`."""

from collections.abc import Iterable

from msgspec import Struct

from evalbot.templates import STEP_NAMES
from evalbot.values import Json, KeyPath, to_json

# A tool call with a constant name reads ("tools", name).
CODE_NAMES = (*STEP_NAMES, "tools", "models")


class Reads(Struct, frozen=True):
    """A path stands for everything below it: ("steps",) alone may be any step."""

    paths: frozenset[KeyPath] = frozenset()
    # The paths without which a template is sure to fail.
    required: frozenset[KeyPath] = frozenset()

    def __or__(self, other: "Reads") -> "Reads":
        return Reads(self.paths | other.paths, self.required | other.required)

    def named(self, root: str) -> list[str]:
        return sorted({str(path[1]) for path in self.paths if path[0] == root and path[1:]})

    def among(self, root: str, keys: Iterable[str]) -> list[str]:
        """Those of `keys` that may be read."""
        named = self.named(root)
        return [key for key in keys if (root,) in self.paths or key in named]

    def touches(self, root: str) -> bool:
        return any(path[0] == root for path in self.paths)


ANYTHING = Reads(frozenset((name,) for name in CODE_NAMES))


def first_gap(data: Json, path: KeyPath) -> int | None:
    """The position of the first key in `path` that `data` lacks."""
    for position, key in enumerate(path):
        if isinstance(data, dict) and str(key) in data:
            data = data[str(key)]
        elif isinstance(data, list | str) and isinstance(key, int) and key < len(data):
            data = data[key]
        else:
            return position
    return None


def show(path: KeyPath) -> str:
    parts = (f".{key}" if str(key).isidentifier() else f"[{to_json(key)}]" for key in path)
    return "".join(parts).removeprefix(".")
