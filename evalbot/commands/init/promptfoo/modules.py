"""A JavaScript file that needs no other, as code that a check can hold."""

import re

from evalbot.commands.init.promptfoo.entry import Entry, Unconvertible

_OUTSIDE = re.compile(
    r"""\b(?:require|import)\(\s*["'](?!(?:node:)?(?:assert|crypto|path|url|util)["'])"""
    r"""|^import\b.*["']|\bprocess\.(?:env|mainModule)|(?<![\w.])fetch\(\s*[^)\s]|\b__dirname\b""",
    re.M,
)
_EXPORT = re.compile(r"^export\s+(?=(?:async\s+)?(?:function|const|let|class)\s+(\w+))", re.M)
_LAST_STATEMENT = re.compile(r"""((?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[^"'])*;)\s*([^;].*)""")


class NoCheck(Unconvertible):
    """Code that can run, though not as a check."""


def calling(entry: Entry, arguments: str, before: str = "return ") -> str:
    """Statements that define the file's function, and call it."""
    path, function = entry.script or ("", None)
    if not path.endswith("js"):
        raise NoCheck(entry.problem("only a JavaScript file can be converted here"))
    source = copied(entry, path)
    exported = "".join(f"\nexports.{name} = {name};" for name in _EXPORT.findall(source))
    source = re.sub(r"(?m)^export default\b", "exports.default =", _EXPORT.sub("", source))
    if re.search(r"(?m)^export\b", source):
        raise NoCheck(entry.problem(f"an `export` of `{path}` is not converted"))
    call = (
        f"module.exports.{function}" if function else "(module.exports.default ?? module.exports)"
    )
    return (
        "const module = {exports: {}};\n"
        f"((exports) => {{\n{source}{exported}\n}})(module.exports);\n"
        f"{before}{call}({arguments});"
    )


def copied(entry: Entry, path: str) -> str:
    return re.sub(r"\A#!.*", "", entry.text_in(path)).strip()


def note_copies(*entries: Entry) -> None:
    """Only once a check is sure to hold their code: a file that runs as a step is not copied."""
    for entry in entries:
        if script := entry.names_a_file and entry.script:
            entry.note_copy(script[0], "its checks")


def require_sealed(entry: Entry, code: str) -> None:
    if outside := _OUTSIDE.search(re.sub(r"(?m)^\s*(//|/?\*).*", "", code)):
        raise sealed(entry, outside[0].strip("(\"'"))


def sealed(entry: Entry, what: str) -> NoCheck:
    why = f"the code uses `{what}`, and a check sees no files, variables or network"
    return NoCheck(entry.problem(why))


def body_of(code: str) -> str:
    """One line is an expression, which declarations may come before."""
    if "\n" in code or code.startswith("return "):
        return code
    code = code.strip().rstrip(";")
    if re.match(r"(const|let|var)\s", code) and (parts := _LAST_STATEMENT.fullmatch(code)):
        return f"{parts[1]} return {parts[2].removeprefix('return ')}"
    return f"return {code}"
