"""An app knows a tool as `slack_post_message`, and an eval knows it as `slack.post_message`."""

from collections.abc import Collection

from evalbot.matching.names import names_tool
from evalbot.models.wire.tools import on_the_wire
from evalbot.spec.settings import Tool


class ToolNames:
    def __init__(self, declared: dict[str, Tool], stubbed: Collection[str]) -> None:
        self._declared = declared
        self._known = [*declared, *stubbed]
        # The tools of own code whose calls are seen, with each name that the app has for them.
        self._seen: dict[str, set[str]] = {}

    def see(self, spelling: str) -> str:
        """Notes one of an app's tools, and returns the name under which its calls are recorded."""
        same = (name for name in self._known if on_the_wire(name) == spelling)
        patched = (name for name, tool in self._declared.items() if _function_of(tool) == spelling)
        name = spelling if spelling in self._declared else next(patched, next(same, spelling))
        self._seen.setdefault(name, {name}).add(spelling)
        return name

    def match(self, pattern: str, tool: str) -> bool:
        if names_tool(pattern, tool):
            return True
        # Two tools that are both declared stay apart, however alike they are on the wire.
        if pattern in self._declared:
            return False
        wanted = on_the_wire(pattern.removesuffix("*"))
        if pattern.endswith("*"):
            wanted += "*"
        return any(names_tool(wanted, on_the_wire(name)) for name in self._seen.get(tool, ()))

    def sees(self, pattern: str) -> bool:
        return any(self.match(pattern, tool) for tool in self._seen)


def _function_of(tool: Tool) -> str | None:
    return tool.patch and tool.patch.partition(":")[2].rpartition(".")[2]
