"""The environment variables that a config reads, which evalbot's files cannot."""

import re
from collections.abc import Callable

from evalbot.commands.init.promptfoo.entry import Entry
from evalbot.commands.init.variables import example_value
from evalbot.privacy.masker import holds_secret
from evalbot.privacy.shapes import names_a_secret

TAG = re.compile(
    r"""\{\{\s*env(?:\.|\[['"])(?P<name>\w+)(?:['"]\])?\s*"""
    r"""(?:(?:\|\s*d(?:efault)?\s*\(|or\b)\s*"""
    r"""(?:(?P<quote>['"])(?P<text>.*?)(?P=quote)|(?P<number>[\d.]+))(?:\s*,\s*true)?\s*\)?\s*)?\}\}"""
)
# promptfoo leaves these to a tool such as envsubst.
_OF_A_SHELL = re.compile(r"\$\{(\w+)(?::?-([^{}]*))?\}")


def in_setting(entry: Entry, text: str, unset: Callable[[str], str] | None = None) -> str:
    """A model's name or address, for which the variables of this process count too."""

    def value(name: str, default: str | None) -> str:
        if found := _value(entry, name, default, is_setting=True):
            return found
        if unset:
            return unset(name)
        raise entry.refusal(f"settings cannot read `env.{name}`; set it for `init`")

    filled = TAG.sub(lambda tag: value(tag["name"], _default_in(tag)), text)
    return _OF_A_SHELL.sub(lambda found: value(found[1], found[2]), filled)


def in_model_name(entry: Entry, text: str) -> str:
    """The rest of the config is worth converting even if the name has to be filled in."""

    def left_to_do(name: str) -> str:
        why = f"`env.{name}` is not set; replace `${name}` in evalbot.yaml with the model's name"
        entry.source.unconverted.append(entry.problem(why))
        return f"${name}"

    if "{{" in (filled := in_setting(entry, text, left_to_do)):
        raise entry.refusal("settings cannot read variables; write the value here")
    return filled


def in_text(entry: Entry, text: str) -> str:
    """A tag whose value is not known stays as it is."""

    def value(tag: re.Match[str]) -> str:
        found = _value(entry, tag["name"], _default_in(tag))
        return tag[0] if found is None else found

    return TAG.sub(value, text)


def _default_in(tag: re.Match[str]) -> str | None:
    return tag["number"] or tag["text"]


def _value(entry: Entry, name: str, default: str | None, is_setting: bool = False) -> str | None:
    source = entry.source
    if names_a_secret(name):
        return None
    if (own := source.env.get(name)) is not None and "{{" not in str(own):
        return str(own)
    places = {
        "the environment": source.environ.get(name) or None if is_setting else None,
        "its default": default,
        "the example of `.env`": example_value(name, source.config, source.graph),
    }
    for place, value in places.items():
        if value is not None and not holds_secret(value):
            entry.note(f"`env.{name}` is written as `{value}`, from {place}")
            return value
    return None
