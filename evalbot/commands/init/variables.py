"""The environment variables that an app wants to find, with values that are no secret."""

import re
from collections.abc import Iterator

from evalbot.encoding import searchable
from evalbot.plan.own_code.imports import ImportGraph, Needs
from evalbot.privacy.masker import holds_secret
from evalbot.spec.providers import ALWAYS_OFFERED, PROVIDERS, addresses, stand_ins
from evalbot.spec.targets import folders_around, joined, python_roots

_DUMMY = "dummy"
_DUMMY_ADDRESS = "https://dummy.example"
_EXAMPLES = (
    *(".env.example", ".env.sample", ".env.template", ".env.dist", ".env.local.example"),
    *("env.example", "example.env", "sample.env"),
)
_LINE = re.compile(
    r"""(?m)^[ \t]*(?:export[ \t]+)?([A-Za-z_]\w*)[ \t]*=[ \t]*"""
    r"""(?:"([^"]*)"|'([^']*)'|(.*?)[ \t]*(?:(?<=[ \t])\#|\r?$))"""
)
_SECRET = re.compile(r"(?i)(KEY|KEY_ID|TOKEN|SECRET|PASSWORD|PASSWD|_PASS|_PWD)$|SECRET_|BEARER")
_ADDRESS = re.compile(r"(?i)(URL|URI|ENDPOINT|API_BASE)$")
_PLACEHOLDER = re.compile(r"(?i)^$|^\.+$|^<|\byour[-_ ]|x{4}|change_?me|…|\{[{%#]|\0")
# How code shows that it uses a provider, beside naming its key.
_SIGNS = {
    "gemini": r"\bgenai\b|google_genai|generativeai|google-gla",
    "azure": r"Azure(Chat)?OpenAI|AZURE_OPENAI_",
    "bedrock": r"(?i:bedrock)|\bstrands\b",
    "groq": r"Groq\b|\bgroq[:/]",
    "mistral": r"mistralai|\bmistral[:/]",
}


def variables_for(path: str, cwd: str, graph: ImportGraph) -> dict[str, str]:
    """Those of the nearest `.env.example`, the keys that the code reads, and its providers'."""
    app = graph.app
    files = graph.followed(Needs({path}), tuple(python_roots(cwd))).files
    source = "\n".join(searchable(app.read(file)) for file in sorted(files))
    given = _in_example(path, graph)
    read = re.findall(r"""(?:getenv\(|environ\[|environ\.get\(|process\.env\.)["']?(\w+)""", source)
    given |= {name: "" for name in read if _SECRET.search(name) and name not in given}

    used = [name for name in PROVIDERS if re.search(_sign_of(name), source)]
    found = {k: _DUMMY if _SECRET.search(k) else value for k, value in stand_ins(used).items()}
    for name, value in given.items():
        if _SECRET.search(name):
            found[name] = _DUMMY
        elif not (_PLACEHOLDER.search(value) or holds_secret(value)):
            found[name] = value
        elif not (name in found or _has_default(name, source)):
            found[name] = _stand_in(name, value)
    if "azure" in used:
        found[PROVIDERS["azure"].url_variables[0]] = PROVIDERS["azure"].url
    return {name: value for name, value in found.items() if not _is_left_out(name, value)}


def example_value(name: str, path: str, graph: ImportGraph) -> str | None:
    """What the `.env.example` nearest to a file gives, unless that is to be filled in."""
    value = _in_example(path, graph).get(name, "")
    return None if _PLACEHOLDER.search(value) else value


def _in_example(path: str, graph: ImportGraph) -> dict[str, str]:
    app = graph.app
    examples = app.existing(joined(f, name) for f in folders_around(path) for name in _EXAMPLES)
    return dict(_assignments(searchable(app.read(examples[0])))) if examples else {}


def _is_left_out(name: str, value: str) -> bool:
    """The sandbox sets it, or a dummy would keep the app from its model."""
    if name in addresses(ALWAYS_OFFERED):
        return not any(s.is_at(value.split("/")[2]) for s in PROVIDERS.values() if "://" in value)
    if value == _DUMMY_ADDRESS and re.search(rf"(?i)llm|model|{'|'.join(PROVIDERS)}", name):
        return True
    return name in stand_ins(ALWAYS_OFFERED) or name.upper().endswith("_PROXY")


def _assignments(text: str) -> Iterator[tuple[str, str]]:
    earlier: dict[str, str] = {}
    for name, double, single, bare in _LINE.findall(text):
        value = re.sub(r"\$\{(\w+)\}", lambda named: earlier.get(named[1], ""), double or bare)
        earlier[name] = single or value
        yield name, earlier[name]


def _has_default(name: str, source: str) -> bool:
    """Whether the code gives it one wherever it reads it, which beats any dummy."""
    defaults = re.findall(rf"""["']{name}["'](\s*,\s*(?!None|""|'')[^\s)])?""", source)
    # A field of pydantic's settings has the variable's name, in any case.
    for settings in re.findall(r"(?m)^class \w+\(.*Settings\):.*((?:\n(?:\s.*)?)+)", source):
        field = rf"(?im)^\s+{name}\s*:[^=\n]+(=(?!\s*Field\((?:\.\.\.|(?!default)\w+=)))?"
        defaults += re.findall(field, settings)
    return bool(defaults) and all(defaults)


def _sign_of(provider: str) -> str:
    signs = [*PROVIDERS[provider].keys, *filter(None, [_SIGNS.get(provider)])]
    return "|".join(signs) or "(?!)"


def _stand_in(name: str, value: str) -> str:
    """An address keeps all but its password."""
    without = re.sub(r"(://[^:/@]*):[^@]*@", rf"\1:{_DUMMY}@", value)
    if without != value and not _PLACEHOLDER.search(without):
        return without
    return _DUMMY_ADDRESS if _ADDRESS.search(name) else _DUMMY
