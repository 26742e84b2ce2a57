"""The outline of any file: code, a text, or data that may hold texts."""

import posixpath
import re
from collections.abc import Iterator

import yaml

from evalbot.coverage.code import outline_of_code
from evalbot.coverage.outline import HOLE, Outline, Passage, Statement, Use, length_of
from evalbot.coverage.uses import PROSE, use_of
from evalbot.limits import DEEPEST

# A longer file is one piece of data.
MOST_CHARACTERS = 1_000_000

GRAMMARS = {
    ".py": "python",
    **dict.fromkeys((".js", ".mjs", ".cjs", ".jsx"), "javascript"),
    **dict.fromkeys((".ts", ".mts", ".cts"), "typescript"),
    ".tsx": "tsx",
}
_TEXTS = {
    *(".md", ".mdx", ".txt", ".rst", ".prompt", ".prompty", ".xml", ".j2", ".jinja", ".jinja2"),
    *(".tmpl", ".tpl", ".template", ".hbs", ".handlebars", ".mustache", ".liquid", ".njk"),
}
_TOML_STRING = re.compile(r"""([\w.-]+) *= *(\"{3}|'{3}|"|')((?:\\.|.)*?)\2""", re.DOTALL)


def outline_of_file(path: str, text: str, suffix: str) -> Outline:
    if len(text) > MOST_CHARACTERS or HOLE in text:
        return whole(text)
    if suffix in GRAMMARS:
        return outline_of_code(text, GRAMMARS[suffix])
    if suffix in _TEXTS:
        is_prose = any(length_of(line) >= PROSE for line in text.split("\n"))
        is_named = use_of("some words", [posixpath.splitext(path)[0]]) == "prompt"
        return outline_of_text(text, "prompt" if is_named else "prose" if is_prose else "phrase")
    if suffix in (".json", ".yaml", ".yml") and (found := _of_values(path, text)):
        return found
    outline = Outline(text)
    has_comments = suffix in (".toml", ".ini", ".cfg", ".sh", ".rb")
    for number, line in enumerate(outline.lines, 1):
        if line.strip() and not (has_comments and line.lstrip().startswith("#")):
            outline.statements.append(Statement(line.strip(), (number,), (number,)))
    for string in _TOML_STRING.finditer(text) if suffix == ".toml" else ():
        if use := _use_in_data(string[3], [string[1], path]):
            pieces = outline.pieces(string.start(3), string[3])
            outline.passages.append(Passage(pieces, use, string[1], is_constant=False))
    return outline


def outline_of_text(text: str, use: Use) -> Outline:
    outline = Outline(text)
    outline.passages.append(Passage(outline.pieces(0, text), use))
    return outline


def whole(content: str) -> Outline:
    """For a file that has no lines to speak of. `content` is anything that changes with it."""
    return Outline("", [Statement(content, (1,), (1,))])


def _of_values(path: str, text: str) -> Outline | None:
    outline = Outline(text)
    try:
        roots = list(yaml.compose_all(text, Loader=yaml.CBaseLoader))
    except (yaml.YAMLError, RecursionError):
        return None
    seen: set[int] = set()
    for keys, node in (leaf for root in roots for leaf in _scalars(root, (), seen)):
        start, end, line = node.start_mark.index, node.end_mark.index, node.start_mark.line + 1
        if use := _use_in_data(node.value, [*reversed(keys), path]):
            content = text[start:end]
            if node.style in ("|", ">"):
                header, _, rest = content.partition("\n")
                content = f"{HOLE * len(header)}\n{rest}"
            elif node.style:
                content = f"{HOLE}{content[1:-1]}{HOLE}"
            pieces = outline.pieces(start, content)
            outline.passages.append(Passage(pieces, use, ".".join(keys), is_constant=False))
        outline.statements.append(
            Statement(repr((keys, None if use else node.value)), (line,), (line,))
        )
    return outline


def _use_in_data(content: str, names: list[str]) -> Use | None:
    """In data, only a name says that a text is a prompt, and a description is data too."""
    use = use_of(content, names)
    if use == "prompt" and use_of("some words", names) == "prompt":
        return use
    return use and ("prose" if length_of(content) >= PROSE else "phrase")


def _scalars(
    node: yaml.Node, keys: tuple[str, ...], seen: set[int]
) -> Iterator[tuple[tuple[str, ...], yaml.ScalarNode]]:
    """Each once, however many aliases lead to it."""
    if id(node) in seen or len(keys) > DEEPEST:
        return
    seen.add(id(node))
    if isinstance(node, yaml.ScalarNode):
        yield keys, node
    elif isinstance(node, yaml.SequenceNode):
        for item in node.value:
            yield from _scalars(item, (*keys, ""), seen)
    else:
        for key, value in node.value:
            name = key.value if isinstance(key, yaml.ScalarNode) else ""
            yield from _scalars(value, (*keys, name), seen)
