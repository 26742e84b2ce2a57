"""How much an output holds."""

from evalbot.values import Json, leaves


def substance(output: Json) -> Json:
    """What an output says: a reply's JSON or else its text, and any other output as it is."""
    if isinstance(output, dict) and {"text", "data"} <= output.keys():
        return output["text"] if output["data"] is None else output["data"]
    return output


def is_blank(value: Json) -> bool:
    """Holds no word, number or boolean, however deep."""
    if isinstance(value, dict | list):
        return all(map(is_blank, value.values() if isinstance(value, dict) else value))
    return value is None or (isinstance(value, str) and not value.strip())


def is_empty(output: Json) -> bool:
    """Whether an output says nothing.

    `{items: [], count: 0}` is empty, but `{page: false}` says something.
    """
    values = [value for _, value in leaves(substance(output))]
    return any(map(is_blank, values)) and all(is_blank(v) or not v for v in values)


def fullness(output: Json) -> int:
    """The number of an output's values; for prose, of its words."""
    content = substance(output)
    if isinstance(content, str):
        return len(content.split())
    return 0 if is_empty(output) else sum(not is_blank(value) for _, value in leaves(content))
