"""The tools that every repository has, and how tool names are matched."""

import functools
import re

from evalbot.spec.settings import Http, Settings, Tool
from evalbot.values import Json, JsonObject
from evalbot.wording import suggestion

WORKSPACE_TOOLS = ("builtin.read_file", "builtin.write_file", "builtin.shell")
# The headers and fields with which a POST stands for another method.
_OVERRIDES = ("x-http-method-override", "x-http-method", "x-method-override", "_method")
# In a document with several operations, or with a comment at its top, too.
_MUTATION = re.compile(r"(?:^|\})[ \t\r,]*mutation\b[\s,]*\w*[\s,]*[({@]", re.M)


def sign_of_writing(http: Http) -> str | None:
    return writing_in(http.method, http.headers, http.query, http.body)


def writing_in(method: str, headers: JsonObject, query: Json, body: Json) -> str | None:
    """What shows that this request changes something. A POST alone may be a search."""
    bodies = body if isinstance(body, list) else [body]
    parts = [part for part in (headers, query, *bodies) if isinstance(part, dict)]
    fields = [(name.lower(), str(value)) for part in parts for name, value in part.items()]
    overrides = " ".join(value.upper() for name, value in fields if name in _OVERRIDES)
    for writing in ("PUT", "PATCH", "DELETE"):
        if method == writing or writing in overrides:
            return f"a {writing} request"
    if method != "POST" and "POST" in overrides:
        return "a POST request"
    documents = [value for name, value in fields if name == "query"]
    documents += [body] if isinstance(body, str) else []
    if any(map(_MUTATION.search, documents)):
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
