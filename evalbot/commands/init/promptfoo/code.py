"""The code of assertions and transforms, as the function bodies that checks run."""

import ast
import posixpath
import re
import sys
import textwrap

from evalbot.commands.init.promptfoo import nunjucks
from evalbot.commands.init.promptfoo.cases import Test
from evalbot.commands.init.promptfoo.entry import Entry, Unconvertible
from evalbot.commands.init.promptfoo.stages import ANSWER, PROMPT, Stages
from evalbot.values import JsonObject, to_json

_ABSENT = {"provider", "logProbs", "trace"}
_OF_RESPONSE = {"providerResponse", "metadata"}
# Each reads the same in JavaScript, Python and a template.
_RESPONSE = f'steps["{ANSWER}"]["output"]'
_FROM_STEPS = {"prompt": f'steps["{PROMPT}"]["output"]', "providerResponse": _RESPONSE}
# Up to a function's second parameter, which is the context under any name.
_SECOND = r"(?:\b(?:def|function)\s*\w*\s*\(|\((?=[^()]*\)\s*=>))[^,()]*,\s*"
_OUTSIDE = re.compile(
    r"""\b(?:require|import)\(\s*["'](?!(?:node:)?(?:assert|crypto|path|url|util)["'])"""
    r"""|^import\b.*["']|\bprocess\.(?:env|mainModule)|(?<![\w.])fetch\(\s*[^)\s]|\b__dirname\b""",
    re.M,
)
_EXPORT = re.compile(r"^export\s+(?=(?:async\s+)?(?:function|const|let|class)\s+(\w+))", re.M)
_LAST_STATEMENT = re.compile(r"""((?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[^"'])*;)\s*([^;].*)""")


class NoCheck(Unconvertible):
    """Code that can run, though not as a check."""


def javascript(entry: Entry, test: Test, config: JsonObject, stages: Stages) -> str:
    code = _module(entry) if entry.names_a_file else _body(_inline(entry, test))
    return _with_context(entry, code, test, config, stages)


def transforms(entries: list[Entry], test: Test, stages: Stages) -> str:
    """One body that applies them all, in order."""
    bodies = [_module(e) if e.names_a_file else _body(str(e.value).strip()) for e in entries]
    steps = [
        f"output = await (async () => {{\n{body}\n}})();"
        if "\n" in body or not body.startswith("return ")
        else f"output = {body.removeprefix('return ')};"
        for body in bodies[:-1]
    ]
    code = "\n".join([*steps, bodies[-1]])
    if _fields_read(code) & {"prompt", "providerResponse"}:
        raise entries[0].refusal("a transform is given only `context.vars` and `context.metadata`")
    return _with_context(entries[0], code, test, {}, stages)


def context_in_step(entry: Entry, source: str, stages: Stages) -> JsonObject:
    """What a step that runs this file gets from other steps, as templates."""
    fields = _from_steps(entry, f"{source}\nf(output, context)", stages)
    fields |= {"providerResponse": _RESPONSE} if stages.is_program else {}
    return {name: f"{{{{ {expression} }}}}" for name, expression in fields.items()}


def about(test: Test) -> JsonObject:
    return {key: e.value for key, e in test.keys.items() if key in ("description", "metadata")}


def _inline(entry: Entry, test: Test) -> str:
    if not isinstance(entry.value, str) or entry.value.startswith("package:"):
        raise entry.refusal("must be code, or a file of the repository")
    return nunjucks.rendered(entry, entry.value, test.variables).rstrip()


def _body(code: str) -> str:
    """One line is an expression, which declarations may come before."""
    if "\n" in code or code.startswith("return "):
        return code
    code = code.strip().rstrip(";")
    if re.match(r"(const|let|var)\s", code) and (parts := _LAST_STATEMENT.fullmatch(code)):
        return f"{parts[1]} return {parts[2].removeprefix('return ')}"
    return f"return {code}"


def _module(entry: Entry) -> str:
    path, function = entry.script or ("", None)
    if not path.endswith("js"):
        raise NoCheck(entry.problem("only a JavaScript file can be converted here"))
    source = _copied(entry, path)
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
        f"return {call}(output, context);"
    )


def _copied(entry: Entry, path: str) -> str:
    source = re.sub(r"\A#!.*", "", entry.text_in(path)).strip()
    entry.note_copy(path, "its checks")
    return source


def _with_context(entry: Entry, code: str, test: Test, config: JsonObject, stages: Stages) -> str:
    if outside := _OUTSIDE.search(re.sub(r"(?m)^\s*(//|/?\*).*", "", code)):
        raise _sealed(entry, outside[0].strip("(\"'"))
    if not _uses_context(code):
        return code
    fields = "".join(f", {k}: {to_json(v)}" for k, v in _context(code, test, config).items())
    fields += "".join(f", {k}: {v}" for k, v in _from_steps(entry, code, stages).items())
    fields += f", metadata: {_RESPONSE}.metadata" if "metadata" in _fields_read(code) else ""
    return f"const context = {{vars: inputs{fields}}};\n{code}"


def _sealed(entry: Entry, what: str) -> NoCheck:
    why = f"the code uses `{what}`, and a check sees no files, variables or network"
    return NoCheck(entry.problem(why))


def _uses_context(code: str) -> bool:
    use = r"\bcontext\s*(?:\??\.[\w\[]|[\[,);]|\?\?|\|\||or\b|$)"
    return bool(
        re.search(use, code, re.M) or _fields_read(code) & {*_ABSENT, *_OF_RESPONSE, "prompt"}
    )


def _from_steps(entry: Entry, code: str, stages: Stages) -> dict[str, str]:
    read = _fields_read(code)
    if absent := read & (_ABSENT if stages.is_program else _ABSENT | _OF_RESPONSE):
        raise entry.refusal(f"a check's code is not given `context.{min(absent)}`")
    stages.fields |= read & {*_OF_RESPONSE, "prompt"}
    return {name: expression for name, expression in _FROM_STEPS.items() if name in read}


def _fields_read(code: str) -> set[str]:
    """Of the context, also where the code renames it or takes it apart."""
    is_passed_on = re.search(r",\s*context\s*\)", code)
    names = ["context", *(re.findall(_SECOND + r"(\w+)", code) if is_passed_on else [])]
    names += re.findall(rf"\b(\w+)\s*=\s*(?:{'|'.join(names)})\b(?![.?\[])", code)
    name = rf"(?<!\w)(?<!\w\.)(?:{'|'.join(names)})\b"
    fields = re.findall(name + r"""(?:\??\.get\(["']|(?:\?\.)?\[["']|\??\.)(\w+)""", code)
    braces = r"\{((?:[^{}]|\{[^{}]*\})*)\}"
    assigned = rf"{braces}\s*=\s*{name}(?![.\[]|\?\.)"
    for pattern in [assigned, _SECOND + braces] if is_passed_on else [assigned]:
        for inside in re.findall(pattern, code):
            fields += re.findall(r"(?:^|,)\s*(\w+)", re.sub(r"\{[^{}]*\}", "", inside))
    return set(fields)


def _context(code: str, test: Test, config: JsonObject) -> JsonObject:
    found: JsonObject = {"config": config} if "config" in code else {}
    if "test" in _fields_read(code):
        found["test"] = about(test) | {"vars": test.variables}
    return found


def python(entry: Entry, test: Test, config: JsonObject, stages: Stages) -> str:
    if script := entry.names_a_file and entry.script:
        path, function = script
        source = re.sub(r"(?m)^from __future__ .*\n", "", _copied(entry, path))
        code = f"{source}\n\nreturn {function or 'get_assert'}(output, context)"
    else:
        path, code = entry.source.config, textwrap.dedent(_inline(entry, test))
        code = code if "\n" in code else f"return {code.removeprefix('return ')}"
    code = re.sub(r"""(["'])pass_\1""", r"\1pass\1", code)
    _require_self_contained(entry, code, posixpath.dirname(path))
    before = [
        f"import {name}"
        for name in ("json", "math")
        if re.search(rf"\b{name}\.\w", code) and f"import {name}" not in code
    ]
    if _uses_context(code):
        fields = "".join(f", {k!r}: {v!r}" for k, v in _context(code, test, config).items())
        fields += "".join(f", {k!r}: {v}" for k, v in _from_steps(entry, code, stages).items())
        if "metadata" in _fields_read(code):
            fields += f", **{{k: v for k, v in {_RESPONSE}.items() if k == 'metadata'}}"
        before.append(f"context = {{'vars': inputs{fields}}}")
    return "\n".join([*before, code])


def _require_self_contained(entry: Entry, code: str, folder: str) -> None:
    try:
        tree = ast.parse(code)
    except (SyntaxError, ValueError, RecursionError) as error:
        raise entry.refusal(f"not valid Python: {error}") from None
    version = entry.source.version
    for node in ast.walk(tree):
        match node:
            case (
                ast.Name(id="open" | "__file__" as name)
                | ast.Attribute(attr="environ" | "getenv" | "read_text" as name)
            ):
                raise _sealed(entry, name)
            case ast.Global():
                raise NoCheck(entry.problem("the code uses `global`, and a check is a function"))
            case ast.Import(names=[ast.alias(name=module), *_]) | ast.ImportFrom(module=module):
                top = (module or ".").partition(".")[0]
                beside = posixpath.join(folder, top)
                is_own = getattr(node, "level", 0) or version.glob(
                    [f"{beside}.py", f"{beside}/*.py"]
                )
                if is_own or (entry.names_a_file and top not in sys.stdlib_module_names):
                    raise _sealed(entry, f"import {module or '.'}")
                if top not in sys.stdlib_module_names:
                    entry.note(f"the code imports `{top}`; install it with `sandbox.setup`")
