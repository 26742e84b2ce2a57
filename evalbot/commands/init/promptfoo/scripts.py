"""Steps that run the repository's own programs, through an adapter with promptfoo's conventions."""

import posixpath
import re
from pathlib import Path

from evalbot.commands.init.dependencies import setup_for
from evalbot.commands.init.finding.entry import FUNCTION
from evalbot.commands.init.finding.entry import Entry as Way
from evalbot.commands.init.own_app import step_for
from evalbot.commands.init.promptfoo.entry import Entry
from evalbot.encoding import searchable
from evalbot.plan.own_code.javascript_modules import SUFFIXES
from evalbot.spec.step import Language
from evalbot.spec.targets import joined
from evalbot.values import JsonObject

ADAPTER = "workflows/promptfoo_adapter"
_USUAL_NAMES = {
    "provider": "call_api",
    "assertion": "get_assert",
    "make_vars": "get_var",
    **dict.fromkeys(("transform", "transform_vars"), "get_transform"),
}
_COPIES = "promptfoo/"
_CODE = (".py", *SUFFIXES)
_WORD = re.compile(r"""([^\s"']+)|"([^"]*)"|'([^']*)'""")


def adapter(path: str) -> bytes:
    name = posixpath.basename(path).replace(".mts", ".mjs")
    return (Path(__file__).with_name("adapters") / name).read_bytes()


def adapted(function: str, given: JsonObject, script: str = "") -> JsonObject:
    """A step that calls a function of the adapter in the script's language."""
    language = _language_of(script)
    # Its own suffix decides whether TypeScript's loader is set up.
    suffix = ".py:" if language == "python" else ".mts#" if script.endswith("ts") else ".mjs#"
    arguments = given | {"vars": "{{ inputs }}"}
    return {"kind": language, "call": ADAPTER + suffix + function, "with": arguments}


def called(entry: Entry, function: str, given: JsonObject) -> JsonObject:
    """For the file that the entry names."""
    path, name = entry.script or ("", None)
    if not path.endswith(_CODE):
        raise entry.refusal("only a program in Python or JavaScript is converted")
    if path.endswith(".py"):
        name = name or _USUAL_NAMES.get(function)
    file, keys = _placed(entry, path)
    named = {"function": name} if name or path.endswith(".py") else {}
    return adapted(function, {"file": file} | named | given, path) | keys


def command(entry: Entry, line: str, given: JsonObject, function: str = "command") -> JsonObject:
    words, files = ["".join(word) for word in _WORD.findall(line)], entry.source.version.modes()
    for index, word in enumerate(words):
        if (path := entry.path_of(word)) in files:
            file, keys = _placed(entry, path)
            words[index] = f"./{file}"
            return adapted(function, {"words": words} | given, path) | keys
        module = word.replace(".", "/") if words[index - 1] == "-m" else None
        for path in (f"{module}.py", f"{module}/__main__.py") if module else ():
            if (path := entry.path_of(path)) in files and _moved(path) == path:
                return adapted(function, {"words": words} | given, path) | _placed(entry, path)[1]
    raise entry.refusal("this command runs no file of the repository, so the sandbox lacks it")


def inline(entry: Entry, language: str, function: str, given: JsonObject, code: str) -> JsonObject:
    """For code in the config, whose paths start where promptfoo was run: at the root, or there."""
    if re.search(r"(?<![\w.])fetch\(|\b(urlopen|requests\.\w+|httpx\.\w+)\(", code):
        raise entry.refusal("the code uses the network, which no step has")
    if re.search(r"(?<![\w.])require\(", code):
        entry.note("promptfoo gives inline code no `require`, so this always failed; it now works")
    files, folder = entry.source.version.modes(), entry.path_of(".")
    named = {posixpath.normpath(word) for word in re.findall(r"""["'`]([\w./-]+)["'`]""", code)}
    named |= {word + suffix for word in named for suffix in (".js", ".json") if "./" + word in code}
    near = {path for word in named - {*files} if (path := joined(folder, word)) in files}
    require_outside_evals(entry, code)
    step = adapted(function, given, ".js" if language == "javascript" else "")
    if cwd := _moved(f"{folder}/").rstrip("/") if near and folder != "." else "":
        step["cwd"] = cwd
    for path in sorted(near):
        in_sandbox(entry, path, step)
    return step


def require_outside_evals(entry: Entry, code: str) -> None:
    if re.search(r"""["'`](\./)?evals["'`/]""", code):
        raise entry.refusal("no sandbox gets evals/; move what this code reads")


def in_sandbox(entry: Entry, path: str, step: JsonObject) -> str:
    """The path at which the step finds a file of the repository."""
    entry.bytes_in(path)
    if (moved := _moved(path)) != path:
        entry.note(f"no sandbox gets evals/, so `{path}` is copied to `{moved}`; edit that one")
        _copy(entry, path)
    return posixpath.relpath(moved, step.get("cwd", "."))


def source_of(entry: Entry, step: JsonObject) -> str:
    """The text of the program that the step runs, if it runs one."""
    copies = entry.source.copies
    return "".join(searchable(copies.get(p) or entry.bytes_in(p)) for p in step.get("watch", ()))


def installed(entry: Entry, way: Way) -> JsonObject:
    """Its step, with the variables that it wants. Its dependencies go into the settings."""
    source = entry.source
    if install := setup_for(way.path, way.language, source.graph):
        source.setups.append(install)
    return step_for(way, install, source.graph) if way.path in source.graph.app.files else {}


def _language_of(script: str) -> Language:
    return "javascript" if script.endswith(SUFFIXES) else "python"


def _placed(entry: Entry, path: str) -> tuple[str, JsonObject]:
    """The program's path from the folder that it runs in, and the step's keys for it."""
    entry.text_in(path)
    script, cwd = _moved(path), _moved(entry.path_of(".") + "/")
    if cwd == "./" or (cwd.startswith(_COPIES) and not script.startswith(cwd)):
        cwd = ""
    cwd = cwd.rstrip("/")
    file = in_sandbox(entry, path, {"cwd": cwd or "."})
    way = Way(FUNCTION, _language_of(path), script, "", "", {}, {}, cwd=cwd)
    keys = {"watch": [script]} | ({"cwd": cwd} if cwd else {}) | installed(entry, way)
    return file, keys


def _moved(path: str) -> str:
    """At the same depth, so that relative imports still hold."""
    return re.sub("^evals/", _COPIES, path)


def _copy(entry: Entry, path: str) -> None:
    """With the files of evals/ that it names."""
    source = entry.source
    source.copies[_moved(path)] = data = entry.bytes_in(path)
    text = searchable(data)
    words = {*re.findall(r"[\w.-]+", text), *re.findall(r"[\w-]+", text), "package.json"}
    for other in source.version.modes() if path.endswith(_CODE) else ():
        name = posixpath.basename(other)
        is_named = name in words or (name.endswith(_CODE) and name.rpartition(".")[0] in words)
        if is_named and _moved(other) not in (other, *source.copies):
            with source.noting():
                _copy(entry, other)
