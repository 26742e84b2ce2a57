"""A config's tests, each with what `defaultTest` and its scenario add."""

import itertools
import math
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from evalbot.checks.shapes import as_plain_text
from evalbot.commands.init.promptfoo import nunjucks
from evalbot.commands.init.promptfoo.csv_tests import csv_tests
from evalbot.commands.init.promptfoo.entry import DATA_FILES, FILE, Entry, Unconvertible
from evalbot.commands.init.promptfoo.makers import Makers
from evalbot.commands.init.promptfoo.providers import PARAMS
from evalbot.commands.init.promptfoo.transform_vars import transformed
from evalbot.errors import Problem
from evalbot.spec.input_files import FILE as FILE_KEY
from evalbot.values import Json, JsonObject, dig

MOST_COMBINATIONS = 10_000
GIVEN_OUTPUT = "provider_output"
IMAGES = (".png", ".jpg", ".jpeg", ".gif", ".webp")
_CONVERTED = (
    *("description", "vars", "assert", "options", "threshold", "metadata", "prompts"),
    *("provider", "providers", "providerOutput"),
)
_REFUSED = {
    "assertScoringFunction": "`assertScoringFunction` is not converted",
    "__config": "`__config` columns are not converted",
    "storeOutputAs": "`storeOutputAs` is not converted: cases do not see each other",
    "factuality": "scores of your own for `factuality` are not converted",
}
_OPTIONS = (
    *("provider", "rubricPrompt", "transform", "postprocess", "prefix", "suffix", "runSerially"),
    *("disableVarExpansion", "disableConversationVar", "disableDefaultAsserts", "transformVars"),
)


@dataclass
class Test:
    entry: Entry
    # Of the test, else of its scenario, else of `defaultTest`.
    keys: dict[str, Entry]
    options: dict[str, Entry]
    default_assertions: list[Entry]
    own_assertions: list[Entry]
    variables: JsonObject = field(default_factory=dict)
    # By variable: the files that are read anew for each replay, and the pictures.
    files: dict[str, str] = field(default_factory=dict)
    images: set[str] = field(default_factory=set)
    unconverted: list[Problem] = field(default_factory=list)
    makers: Makers = field(default_factory=Makers)

    @property
    def inputs(self) -> JsonObject:
        return self.variables | {name: {FILE_KEY: path} for name, path in self.files.items()}

    def option(self, name: str) -> Entry:
        return self.options.get(name, self.entry.holding(None))

    def has(self, name: str) -> bool:
        return name in self.variables or self.makers.reads(name)

    def rendered(self, entry: Entry, text: str) -> str:
        self.fix(entry, text)
        return nunjucks.rendered(entry, text, self.variables)

    def fix(self, entry: Entry, template: str) -> None:
        """For a template that is filled in now, before any program has run."""
        for name in sorted(nunjucks.names_in(template)):
            if self.makers.may_set(name, name in self.variables):
                raise entry.refusal(
                    f"a program makes `{name}`, so only code or a rubric can read it"
                )
            self.makers.fixed.add(name)


def tests_of(config: Entry) -> list[Test]:
    defaults = config["defaultTest"].loaded()[:1]
    layers = [[test] for test in _written(config["tests"])]
    for scenario in config["scenarios"].loaded():
        with config.source.noting():
            tests = _written(scenario["tests"]) or [scenario.holding({})]
            layers += [[data, test] for data in _written(scenario["config"]) for test in tests]
    if not (config["tests"] or config["scenarios"]):
        layers = [[config.holding({})]]
    found: list[Test] = []
    for own in layers:
        with config.source.noting():
            found += _expanded(defaults, own)
    return found


def _written(tests: Entry) -> list[Entry]:
    found = []
    for entry in tests.each():
        with tests.source.noting():
            named = entry["path"] or entry
            if not isinstance(named.value, str):
                found.append(entry)
            elif named.script:
                raise named.refusal(
                    "tests that a program makes are not converted; save them as JSON"
                )
            else:
                for path in named.paths():
                    with tests.source.noting():
                        found += _in_file(named, path)
    return found


def _in_file(entry: Entry, path: str) -> list[Entry]:
    if path.endswith(".csv"):
        return csv_tests(entry, path)
    if path.endswith(".jsonl"):
        return entry.lines_in(path)
    if not path.endswith(DATA_FILES):
        raise entry.refusal(f"`{path}` is no YAML, JSON, JSONL or CSV file")
    data = entry.data_in(path)
    if data["tests"]:
        raise data["tests"].refusal("a file of tests is a list, with no `tests` above it")
    return data.loaded()


def _expanded(defaults: list[Entry], own: list[Entry]) -> Iterator[Test]:
    keys: dict[str, Entry] = {}
    options: dict[str, Entry] = {}
    written: dict[str, Entry] = {}
    metadata: JsonObject = {}
    for layer in (*defaults, *own):
        layer.note_unknown_keys({*_CONVERTED, *_REFUSED})
        layer["options"].note_unknown_keys({*_OPTIONS, *_REFUSED, *PARAMS})
        metadata |= layer["metadata"].value if isinstance(layer["metadata"].value, dict) else {}
        keys |= {key: entry for key, entry in layer.items().items() if entry.value is not None}
        options |= layer["options"].items()
        written |= _variables(layer["vars"])
    keys["metadata"] = own[-1].holding(metadata)
    test = Test(
        own[-1],
        keys,
        options,
        [] if options.get("disableDefaultAsserts") else _assertions(defaults),
        _assertions(own),
    )
    given = keys | options
    refused = [given[key].problem(why) for key, why in _REFUSED.items() if given.get(key)]
    for layer in (*defaults, *own):
        refused += _misplaced(layer, is_test=layer is own[-1])
    makers = Makers()
    if code := test.option("transformVars"):
        try:
            if (constant := transformed(code, written)) is None:
                makers = Makers.of(code)
            written = constant or written
        except Unconvertible as error:
            refused.append(error.problem)
    is_expanded = not test.option("disableVarExpansion")
    choices = [
        _choices(entry) if is_expanded and not makers.may_set(name, True) else [entry]
        for name, entry in written.items()
    ]
    if math.prod(map(len, choices)) > MOST_COMBINATIONS:
        raise own[-1].refusal(f"its lists make more than {MOST_COMBINATIONS:,} tests")
    pairs = zip(written.items(), choices, strict=True)
    lists = {name: entry.value for (name, entry), own in pairs if own != [entry]}
    for chosen in itertools.product(*choices):
        each = replace(test, variables={}, files={}, images=set(), unconverted=list(refused))
        each.makers = Makers(makers.transform, makers.code, lists)
        _fill_in(each, dict(zip(written, chosen, strict=True)))
        if output := keys.get("providerOutput"):
            each.variables[GIVEN_OUTPUT] = output.value
        yield each


def _misplaced(layer: Entry, *, is_test: bool) -> Iterator[Problem]:
    """What promptfoo ignores too, though without it the test passes untested."""
    keys = layer.items()
    for key, entry in keys.items():
        if key in (*_CONVERTED, *_REFUSED) or "assert" in keys:
            continue
        if isinstance(entry.value, list) and isinstance(dig(entry.value, 0, "type"), str):
            yield entry.problem(f"`{key}` is not read; assertions go under `assert`")
        elif is_test and "vars" not in keys:
            yield entry.problem(f"`{key}` is not read; variables go under `vars`")
            return


def _assertions(layers: list[Entry]) -> list[Entry]:
    return [assertion for layer in layers for assertion in layer["assert"].loaded()]


def _variables(written: Entry) -> dict[str, Entry]:
    if isinstance(written.value, dict | None):
        return written.items()
    found: dict[str, Entry] = {}
    for entry in written.each():
        if not isinstance(entry.value, str):
            raise written.refusal("must be a mapping, or name files")
        # Unlike all other paths, these start beside the file of tests.
        folder = posixpath.relpath(posixpath.dirname(entry.file) or ".", entry.path_of("."))
        named = entry if entry.names_a_file else entry.holding(f"{folder}/{entry.value}")
        for path in named.paths():
            found |= entry.data_in(path).items()
    return found


def _choices(entry: Entry) -> list[Entry]:
    """A list of texts, or a glob, makes a test of each."""
    if isinstance(entry.value, list) and entry.value and isinstance(entry.value[0], str):
        return entry.each()
    if entry.names_a_file and "*" in entry.value and "\n" not in entry.value:
        folder = entry.path_of(".")
        return [entry.holding(FILE + posixpath.relpath(path, folder)) for path in entry.paths()]
    return [entry]


def _fill_in(test: Test, written: dict[str, Entry]) -> None:
    for name, entry in written.items():
        try:
            test.variables[name] = _value(name, entry, test)
        except Unconvertible as error:
            test.variables[name] = ""
            test.unconverted.append(error.problem)
    # A variable may read another, and that one a third.
    made = dict.fromkeys(re.findall(r"\w+", test.makers.code))
    known: JsonObject = {"env": None} | made | test.variables
    pending = [
        n for n, v in test.variables.items() if isinstance(v, str) and nunjucks.mentions(v, known)
    ]
    pending.sort(key=lambda name: nunjucks.mentions(known[name], dict.fromkeys(pending)))
    for name in pending:
        try:
            text = test.rendered(written[name], known[name])
        except Unconvertible as error:
            test.unconverted.append(error.problem)
            continue
        test.variables[name] = text
        if path := test.files.pop(name, None):
            written[name].note(f"`{path}` is a template, so its text is copied into the cases")


def _value(name: str, entry: Entry, test: Test) -> Json:
    if not entry.names_a_file:
        value = _as_javascript(entry.value)
        return (
            "" if value is None else value.removesuffix("\n") if isinstance(value, str) else value
        )
    if test.makers.reads(name):
        # The transform gets the file's name, and its step reads what then names a file.
        test.makers.files[name] = entry
        return entry.value
    if "\n" in entry.value:
        raise entry.refusal("promptfoo takes all that follows `file://` for the file's name")
    path = entry.path_of(entry.value)
    if re.search(r"\.(py|[cm]?[jt]s)(:\w+)?$", path):
        if entry.script and entry.script[1]:
            raise entry.refusal("promptfoo takes no function's name here")
        entry.text_in(path)
        test.makers.programs[name] = entry
        return ""
    if path.lower().endswith(IMAGES):
        test.images.add(name)
        return entry.paths()[0]
    if path.lower().endswith((".pdf", ".mp3", ".wav", ".mp4")):
        raise entry.refusal(f"`{path}` is no text; save its text, or attach a PDF in `messages`")
    if path.endswith((".yaml", ".yml")):
        entry.note(f"`{path}` is sent as JSON, so that is copied into the cases")
        return as_plain_text(_as_javascript(entry.data_in(path).value))
    text = entry.text_in(path).strip()
    test.files[name] = path
    return text


def as_text(value: Json) -> str:
    return as_plain_text(_as_javascript(value))


def _as_javascript(value: Json) -> Json:
    """There `1.0` is written `1`, and `3.10` is `3.1`."""
    if isinstance(value, dict):
        return {key: _as_javascript(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_as_javascript(item) for item in value]
    if isinstance(value, float):
        return int(value) if value.is_integer() else value + 0.0
    return value
