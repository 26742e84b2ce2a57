"""Nunjucks templates as evalbot's Jinja. Most need no change."""

import re
from collections.abc import Callable, Mapping, Sequence

import jinja2

from evalbot import templates
from evalbot.commands.init.promptfoo import environment
from evalbot.commands.init.promptfoo.entry import Entry
from evalbot.errors import StepFailed
from evalbot.values import Json, JsonObject, dig, to_json

_TAG = re.compile(
    r"(?P<raw>\{%-?\s*(raw|verbatim)\s*-?%\}(?P<inside>.*?)\{%-?\s*end\2\s*-?%\})|\{#.*?#\}"
    r"|(?P<code>\{\{.*?\}\}|\{%.*?%\})",
    re.S,
)
_STRING = re.compile(r"""("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')""", re.S)
_UNCLOSED = re.compile(r"(\{%[^%]*|\{\{[^}]*|\{#[^#]*)$", re.M)
_SPELLINGS = {
    r"\|(\s*)dump\b": r"|\1tojson",
    r"\|(\s*)load\b": r"|\1fromjson",
    r"\belseif\b": "elif",
    r"([!=])==": r"\1=",
    r"(?<![\w.])null\b": "none",
    r"\.toUpperCase\(\)": " | upper",
    r"\.toLowerCase\(\)": " | lower",
    r"\.trim\(\)": " | trim",
    r"\.join\(": " | join(",
    r"(\bfor \w+, *\w+ in )([\w.]+)(?= *-?%\})": r"\1(\2 | items if \2 is mapping else \2)",
}
_UNLIKE = re.compile(r"\|\s*(truncate|round|urlencode|urlize|random|escape|striptags|center)\b")
_NAME = re.compile(r"(?<![\w.])[A-Za-z_]\w*")
_GUARDED = re.compile(r"(?<![\w.])(\w+)\s*(?:\|\s*d(?:efault)?\s*\(|is\s+(?:not\s+|un)?defined)")
_INCLUDE = re.compile(r"""\{%\s*include\s+["']([^"']+)["']\s*%\}""")
_DEEPEST_INCLUDE = 5
_KEYWORDS = {"if", "else", "for", "in", "and", "or", "not", "is", "true", "false", "null", "set"}
_FIELD = re.compile(r"\{\{(-?\s*)(\w+(?:\.\w+|\[[^\]]+\])+)(\s*-?)\}\}")


def translated(entry: Entry, text: str, tests: Sequence[JsonObject], *, bare: bool = True) -> str:
    """A template that works with each test's variables. Without `bare`, each has `inputs.`."""
    if "{" not in text:
        return text
    result = _TAG.sub(_with_raw, _with_includes(entry, text))
    if not any("env" in variables for variables in tests):
        result = _TAG.sub(lambda tag: _with_env(entry, tag), result)
    for nunjucks, jinja in _SPELLINGS.items():
        result = _in_code(result, lambda code: re.sub(nunjucks, jinja, code))  # noqa: B023
    if '"length' not in to_json(list(tests)).replace("\\", ""):
        result = _in_code(result, lambda code: re.sub(r"\.length\b", " | length", code))
    try:
        templates.parse(result)
    except (jinja2.TemplateSyntaxError, RecursionError) as error:
        if _UNCLOSED.search(text) and "endraw" not in text:
            return "{% raw %}" + text + "{% endraw %}"
        raise entry.refusal(f"the template cannot be read: {error}") from None
    result = _with_inputs(entry, result, tests, bare)
    if unlike := _UNLIKE.search(templates.tags_of(result)):
        entry.note(f"Jinja's filter `{unlike[1]}` may give another text than that of Nunjucks")
    for attempt in (result, _FIELD.sub(r'{{\1\2 | default("")\3}}', result)):
        if (fault := _fault(attempt, tests)) is None:
            return attempt
    raise entry.refusal(fault or "")


def rendered(entry: Entry, text: str, variables: JsonObject) -> str:
    if "{" not in text:
        return text
    # evalbot drops a template's last line breaks.
    end = text[len(text.rstrip("\n")) :]

    def joined(tag: re.Match[str]) -> str:
        """Nunjucks writes a list as `a,b`, which `contains-any` splits again."""
        name = re.fullmatch(r"\{\{(-?)\s*([\w.]+)\s*(-?)\}\}", tag[0])
        items = name and dig(variables, *name[2].split("."))
        if name and isinstance(items, list) and all(type(i) in (str, int, float) for i in items):
            return f'{{{{{name[1]} {name[2]} | join(",") {name[3]}}}}}'
        return tag[0]

    return render(translated(entry, _TAG.sub(joined, text), [variables]), variables) + end


def render(template: str, variables: Mapping[str, Json]) -> str:
    """A variable that a test lacks is empty."""
    defaults = dict.fromkeys(defaults_for(template), "")
    return templates.render(template, {"inputs": defaults | dict(variables)})


def defaults_for(template: str) -> list[str]:
    """The inputs that a translated template reads, and has no fallback for."""
    tags = templates.tags_of(template)
    guarded = re.findall(r"inputs\.(\w+)\s*(?:\|\s*d(?:efault)?\s*\(|is\s+\w*\s*defined)", tags)
    named = set(re.findall(r"\binputs\.(\w+)", tags)) - set(guarded)
    return sorted(named | templates.bare_inputs(template))


def mentions(text: str, names: Mapping[str, Json]) -> bool:
    """Whether it has a tag that reads one of the names, or a raw block."""
    return any(
        tag["raw"] or not names.keys().isdisjoint(_NAME.findall(tag["code"] or ""))
        for tag in _TAG.finditer(text)
    )


def names_in(text: str) -> set[str]:
    """The variables that its tags may read."""
    code = " ".join(tag["code"] or "" for tag in _TAG.finditer(text))
    code = re.sub(r"\|\s*\w+|\binputs\.", " ", _STRING.sub("", code))
    return set(_NAME.findall(code)) - _KEYWORDS


def renamed(template: str, names: Mapping[str, str]) -> str:
    def other(name: re.Match[str]) -> str:
        is_filter = name.string[: name.start()].rstrip().endswith("|")
        return name[0] if is_filter else names.get(name[0], name[0])

    return _in_code(template, lambda code: _NAME.sub(other, code))


def as_it_is(text: str) -> str:
    """A template that gives this text."""
    return "{% raw %}" + text + "{% endraw %}" if re.search(r"\{[{%#]", text) else text


def _with_includes(entry: Entry, text: str, depth: int = 0) -> str:
    def included(tag: re.Match[str]) -> str:
        if not (found := _INCLUDE.fullmatch(tag[0])):
            return tag[0]
        if depth > _DEEPEST_INCLUDE:
            raise entry.refusal("its templates include each other")
        entry.note_copy(path := entry.path_of(found[1]))
        return _with_includes(entry, entry.text_in(path), depth + 1)

    return _TAG.sub(included, text)


def _with_env(entry: Entry, tag: re.Match[str]) -> str:
    filled = environment.in_text(entry, tag[0]) if tag["code"] else tag[0]
    return filled if filled == tag[0] else as_it_is(filled)


def _with_raw(tag: re.Match[str]) -> str:
    return "{% raw %}" + tag["inside"] + "{% endraw %}" if tag[2] == "verbatim" else tag[0]


def _in_code(template: str, change: Callable[[str], str]) -> str:
    def in_tag(tag: re.Match[str]) -> str:
        if not tag["code"]:
            return tag[0]
        pieces = _STRING.split(tag[0])
        pieces[::2] = map(change, pieces[::2])
        return "".join(pieces)

    return _TAG.sub(in_tag, template)


def _with_inputs(entry: Entry, template: str, tests: Sequence[JsonObject], bare: bool) -> str:
    """Puts `inputs.` before a name that evalbot has a use for, or that may have no default."""
    given = {name for variables in tests for name in variables}
    stored = templates.parse(template).find_all(jinja2.nodes.Name)
    contexts = [(name.name, name.ctx) for name in stored]
    read = {name for name, _ in contexts} - {name for name, ctx in contexts if ctx != "load"}
    if "env" in read - given:
        raise entry.refusal("a template cannot read `env`; give the value in the config's `env`")
    if "_conversation" in read:
        raise entry.refusal("`_conversation` is not converted; write the turns as a `scenario`")
    own = templates.bare_inputs(template)
    guarded = own.intersection(_GUARDED.findall(templates.tags_of(template)))
    chosen = (templates.TAKEN_NAMES - ({"range"} - given)) | (set() if bare else own)
    chosen |= {name for name in guarded if not all(name in variables for variables in tests)}
    return renamed(template, {name: f"inputs.{name}" for name in chosen & read})


def _fault(template: str, tests: Sequence[JsonObject]) -> str | None:
    try:
        templates.check(template, templates.step_names(templates.bare_inputs(template)))
        for variables in tests:
            render(template, variables)
    except (templates.BadTemplate, StepFailed) as error:
        return str(error)
    except templates.MissingField as error:
        return f"the template failed: {error}"
    return None
