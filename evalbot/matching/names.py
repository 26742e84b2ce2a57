"""Patterns that name tools and steps."""


def names_tool(pattern: str, tool: str) -> bool:
    """A pattern is a tool's name, or a prefix followed by `*`."""
    return tool.startswith(pattern[:-1]) if pattern.endswith("*") else tool == pattern
