"""Patterns that name tools and steps."""


def names_tool(pattern: str, tool: str) -> bool:
    """Whether a pattern, which is a name or a prefix followed by `*`, names this tool."""
    return tool.startswith(pattern[:-1]) if pattern.endswith("*") else tool == pattern
