"""The code of assertions and transforms, as the function bodies that checks run."""

import ast
import posixpath
import re
import sys
import textwrap
from collections.abc import Iterator

from evalbot.commands.init.promptfoo import modules
from evalbot.commands.init.promptfoo.cases import Test
from evalbot.commands.init.promptfoo.entry import Entry
from evalbot.commands.init.promptfoo.stages import ANSWER, PROMPT, Stages
from evalbot.values import JsonObject, to_json

_ARGUMENTS = "output, context"
_ABSENT = {"provider", "logProbs", "trace"}
_OF_RESPONSE = {"providerResponse", "metadata"}
# Each reads the same in JavaScript, Python and a template.
_RESPONSE = f'steps["{ANSWER}"]["output"]'
_FROM_STEPS = {"prompt": f'steps["{PROMPT}"]["output"]', "providerResponse": _RESPONSE}
# Up to a function's second parameter, which is the context under any name.
_SECOND = r"(?:\b(?:def|function)\s*\w*\s*\(|\((?=[^()]*\)\s*=>))[^,()]*,\s*"


def javascript(entry: Entry, test: Test, config: JsonObject, stages: Stages) -> str:
    code = (
        modules.calling(entry, _ARGUMENTS)
        if entry.names_a_file
        else modules.body_of(inline(entry, test))
    )
    code = _with_context(entry, code, test, config, stages)
    modules.note_copies(entry)
    return code


def transforms(entries: list[Entry], test: Test, stages: Stages) -> str:
    """One body that applies them all, in order."""
    bodies = [
        modules.calling(e, _ARGUMENTS) if e.names_a_file else modules.body_of(str(e.value).strip())
        for e in entries
    ]
    steps = [
        f"output = await (async () => {{\n{body}\n}})();"
        if "\n" in body or not body.startswith("return ")
        else f"output = {body.removeprefix('return ')};"
        for body in bodies[:-1]
    ]
    code = "\n".join([*steps, bodies[-1]])
    require_of_transform(entries[0], code)
    code = _with_context(entries[0], code, test, {}, stages)
    modules.note_copies(*entries)
    return code


def require_of_transform(entry: Entry, code: str) -> None:
    if _fields_read(code) & {"prompt", "providerResponse"}:
        raise entry.refusal("a transform is given only `context.vars` and `context.metadata`")


def context_in_step(entry: Entry, source: str, stages: Stages) -> JsonObject:
    """What a step that runs this file gets from other steps, as templates."""
    fields = _from_steps(entry, f"{source}\nf(output, context)", stages)
    fields |= {"providerResponse": _RESPONSE} if stages.is_program else {}
    return {name: f"{{{{ {expression} }}}}" for name, expression in fields.items()}


def about(test: Test) -> JsonObject:
    return {key: e.value for key, e in test.keys.items() if key in ("description", "metadata")}


def inline(entry: Entry, test: Test) -> str:
    if not isinstance(entry.value, str) or entry.value.startswith("package:"):
        raise entry.refusal("must be code, or a file of the repository")
    return test.rendered(entry, entry.value).rstrip()


def _with_context(entry: Entry, code: str, test: Test, config: JsonObject, stages: Stages) -> str:
    modules.require_sealed(entry, code)
    if not _uses_context(code):
        return code
    fields = "".join(f", {k}: {to_json(v)}" for k, v in _context(code, test, config).items())
    fields += "".join(f", {k}: {v}" for k, v in _from_steps(entry, code, stages).items())
    fields += f", metadata: {_RESPONSE}.metadata" if "metadata" in _fields_read(code) else ""
    return f"const context = {{vars: {stages.variables}{fields}}};\n{code}"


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
        if test.makers.entries:
            raise test.entry.refusal("`context.test` is not given where a program makes variables")
        found["test"] = about(test) | {"vars": test.variables}
    return found


def python(entry: Entry, test: Test, config: JsonObject, stages: Stages) -> str:
    if script := entry.names_a_file and entry.script:
        path, function = script
        source = re.sub(r"(?m)^from __future__ .*\n", "", modules.copied(entry, path))
        code = f"{source}\n\nreturn {function or 'get_assert'}(output, context)"
    else:
        path, code = entry.source.config, python_body(entry, test)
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
        before.append(f"context = {{'vars': {stages.variables}{fields}}}")
    modules.note_copies(entry)
    return "\n".join([*before, code])


def python_body(entry: Entry, test: Test) -> str:
    code = textwrap.dedent(inline(entry, test))
    return code if "\n" in code else f"return {code.removeprefix('return ')}"


def _require_self_contained(entry: Entry, code: str, folder: str) -> None:
    try:
        tree = ast.parse(code)
    except (SyntaxError, ValueError, RecursionError) as error:
        raise entry.refusal(f"not valid Python: {error}") from None
    unavailable = []
    # A step needs the packages too, so all are noted before the code is refused as a check.
    for module in _imports(tree):
        top = module.partition(".")[0]
        beside = posixpath.join(folder, top)
        is_own = not top or entry.source.version.glob([f"{beside}.py", f"{beside}/*.py"])
        if is_own or (entry.names_a_file and top not in sys.stdlib_module_names):
            unavailable.append(module)
        elif top not in sys.stdlib_module_names:
            entry.note(f"the code imports `{top}`; install it with `sandbox.setup`")
    if unavailable:
        raise modules.sealed(entry, f"import {unavailable[0]}")
    for node in ast.walk(tree):
        match node:
            case (
                ast.Name(id="open" | "__file__" as name)
                | ast.Attribute(attr="environ" | "getenv" | "read_text" as name)
            ):
                raise modules.sealed(entry, name)
            case ast.Global():
                raise modules.NoCheck(
                    entry.problem("the code uses `global`, and a check is a function")
                )


def _imports(tree: ast.AST) -> Iterator[str]:
    """A relative one starts with a dot."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield "." * node.level + (node.module or "")
