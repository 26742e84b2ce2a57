"""The tools that every repository has, and how tool names are matched."""

import functools
import re

from evalbot.spec.settings import Http, Settings, Tool
from evalbot.values import JsonObject
from evalbot.wording import suggestion

WORKSPACE_TOOLS = ("builtin.read_file", "builtin.write_file", "builtin.shell")
# The headers and fields with which a POST stands for another method.
_OVERRIDES = ("x-http-method-override", "x-http-method", "x-method-override", "_method")
_MUTATION = re.compile(r"\s*mutation\b\s*\w*\s*[({]")


def sign_of_writing(http: Http) -> str | None:
    """What shows that this request changes something. A POST alone may be a search."""
    query = http.query if isinstance(http.query, dict) else {}
    body = http.body if isinstance(http.body, dict) else {}
    fields = [*http.headers.items(), *query.items(), *body.items()]
    overrides = [str(value).upper() for name, value in fields if name.lower() in _OVERRIDES]
    for method in (http.method, *overrides):
        if method in ("PUT", "PATCH", "DELETE"):
            return f"a {method} request"
    if _MUTATION.match(str(body.get("query"))):
        return "a GraphQL mutation"
    return None


def _tool(description: str, mutating: bool, **properties: JsonObject) -> Tool:
    parameters = {"type": "object", "properties": properties, "required": list(properties)}
    return Tool.model_construct(description=description, parameters=parameters, mutating=mutating)


@functools.cache
def builtin_tools() -> dict[str, Tool]:
    text = {"type": "string"}
    path = text | {"description": "Relative to the workspace"}
    return {
        "builtin.json_query": _tool(
            "Runs a JMESPath query on JSON data and returns the result",
            mutating=False,
            data={"description": "The JSON value to query"},
            query=text | {"description": "A JMESPath expression"},
        ),
        "builtin.write_artifact": _tool(
            "Saves a text as an artifact", mutating=True, slug=text, content=text
        ),
        "builtin.remember": _tool(
            "Remembers a value under a key",
            mutating=True,
            key=text,
            value={"description": "The value to remember"},
        ),
        "builtin.read_file": _tool(
            "Reads a text file of the workspace, or lists a folder", mutating=False, path=path
        ),
        "builtin.write_file": _tool(
            "Creates or replaces a file of the workspace", mutating=True, path=path, content=text
        ),
        "builtin.shell": _tool(
            "Runs a /bin/sh command in the workspace, and returns its exit code and output. "
            "Files last from one call to the next; processes, variables and `cd` do not",
            mutating=True,
            command=text,
        ),
    }


def all_tools(settings: Settings) -> dict[str, Tool]:
    return builtin_tools() | settings.tools


def why_unknown(tool: str, settings: Settings) -> str | None:
    """The message for a step that names a tool which is not declared."""
    known = all_tools(settings)
    if tool in known:
        return None
    return f"`{tool}` is not under `tools` in evalbot.yaml" + suggestion(tool, known)
