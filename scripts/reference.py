"""Writes the tables of keys in docs/reference/files.md from the schemas that editors get.

.venv/bin/python scripts/reference.py
"""

import json
from pathlib import Path

from evalbot.loading.schemas import json_schemas

PAGE = Path(__file__).parent.parent / "docs/reference/files.md"
MARK = "<!-- Written by scripts/reference.py, from here to the end. -->\n"
TITLES = {
    "settings": "Settings keys",
    "eval": "Eval keys",
    "workflow": "Workflow keys",
    "decisions": "Keys of evals/decisions.yaml",
}
TYPES = {
    "string": "text",
    "integer": "whole number",
    "boolean": "true or false",
    "array": "list",
    "object": "mapping",
}


def with_current_tables(page):
    return page.partition(MARK)[0] + MARK + "\n" + "\n\n".join(sections()) + "\n"


def sections():
    schemas, listed = json_schemas(), {}
    for kind, title in TITLES.items():
        yield f"### {title}"
        yield from tables(schemas[kind], "", schemas[kind].get("$defs", {}), listed)


def tables(model, path, models, listed):
    """The table of a model's keys, and then those of the mappings inside it.

    `listed` has the rows of each table so far, by its heading, so that none is written twice.
    """
    heading = heading_of(model, path)
    rows = {key: row_of(key, model, models) for key in model["properties"]}
    other = max(listed, key=lambda name: len(rows.items() & listed[name].items()), default=None)
    shared = [key for key in rows if other and listed[other].get(key) == rows[key]]
    if other and rows == listed[other]:
        if not path.endswith("[]") or heading.replace("[]`", "`") != other:
            yield f"**{heading}** has the keys of {other}."
        return
    listed[heading or "the file itself"] = rows
    if path and len(shared) >= 3:
        rows = {key: row for key, row in rows.items() if key not in shared}
        ending = ", and:" if rows else "."
        yield f"**{heading}** has {', '.join(map(code, shared))} as in {other}{ending}"
        if not rows:
            return
    elif path:
        yield f"**{heading}**"
    yield "\n".join(["| key | value | default | meaning |", "|---|---|---|---|", *rows.values()])
    # A turn has checks too, and is to refer to the eval's own.
    for key in sorted(rows, key=lambda key: key != "expect"):
        below = f"{path}.{key}".lstrip(".")
        for inner_path, inner in models_in(model["properties"][key], below, models):
            yield from tables(inner, inner_path, models, listed)


def heading_of(model, path):
    if not path:
        return ""
    if "kind" in model["properties"]:
        kinds = " or ".join(values_of(model["properties"]["kind"], {}))
        # Inline code and the app's functions share their kinds.
        note = ", with `call`" if "call" in model["required"] else ""
        return f"`{path}` of kind {kinds}{note}"
    return f"`{path}`"


def row_of(key, model, models):
    schema = model["properties"][key]
    value = " or ".join(dict.fromkeys(values_of(schema, models)))
    cells = [code(key), value, default_of(key, model), schema.get("description", "")]
    return "| " + " | ".join(" ".join(cell.split()).replace("|", "\\|") for cell in cells) + " |"


def alternatives(schema, models):
    """The plain schemas that a value may fit. Null and `$from` go without saying."""
    if "$ref" in schema:
        yield from alternatives(models[schema["$ref"].rpartition("/")[2]], models)
    elif choices := schema.get("anyOf") or schema.get("oneOf"):
        for choice in choices:
            yield from alternatives(choice, models)
    elif schema.get("type") != "null" and schema.get("required") != ["$from"]:
        yield schema


def values_of(schema, models):
    for choice in alternatives(schema, models):
        if "const" in choice:
            yield code(choice["const"])
        elif "enum" in choice:
            yield from map(code, choice["enum"])
        elif isinstance(types := choice.get("type", "any"), list):
            yield from (TYPES.get(name, name) for name in types)
        else:
            yield TYPES.get(types, types)


def models_in(schema, path, models):
    for choice in alternatives(schema, models):
        if "properties" in choice:
            yield path, choice
        elif "items" in choice:
            yield from models_in(choice["items"], f"{path}[]", models)
        elif isinstance(choice.get("additionalProperties"), dict):
            yield from models_in(choice["additionalProperties"], f"{path}.NAME", models)


def default_of(key, model):
    if key in model.get("required", []):
        return "required"
    default = model["properties"][key].get("default")
    if default in (None, "", []) or isinstance(default, dict):
        return ""
    return code(default)


def code(value):
    return f"`{value if isinstance(value, str) else json.dumps(value)}`"


if __name__ == "__main__":
    PAGE.write_text(with_current_tables(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
