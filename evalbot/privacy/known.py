"""The secrets whose values evalbot knows: from its settings, the environment and `.env`."""

import base64
import contextlib
import json
import os
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from urllib.parse import quote, unquote

from evalbot.encoding import searchable
from evalbot.privacy import shapes
from evalbot.privacy.shapes import MASK, Span
from evalbot.values import Json, digest

# Masking a dummy such as "none" would garble ordinary text.
SHORTEST_SECRET = 8
_CREDENTIAL_HEADER = (
    r"(?i)auth(?!ors?\b)|key(?!word)|token|secret|passw|cookie|signature|credential"
)
_ASSIGNMENT = (
    r"""(?m)^[ \t]*(?:export +)?(\w+) *= *(?:"((?:[^"\\]|\\.)*)"|'([^']*)'|((?:\S|[ \t](?!#))*))"""
)
_CONNECTION_PASSWORD = re.compile(
    r"""(?:^|;) ?(?:password|pwd) ?= ?(?:\{([^}]*)|"([^"]*)|'([^']*)|([^;]*))""", re.I
)
# What tools install or keep, which is large and not the user's.
_NOT_SEARCHED = frozenset(
    {".git", ".evalbot", "node_modules", "site-packages", ".venv", "__pycache__", ".cache"}
)
# evalbot may be started in a home folder.
_MOST_FOLDERS = 20_000


class Secrets:
    """A set of secrets, each also as JSON and a URL spell it."""

    def __init__(self) -> None:
        # The longest first. It is replaced and never changed, so threads may share it.
        self._spellings: tuple[str, ...] = ()
        self._variables: list[Mapping[str, str]] = []

    def clear(self) -> None:
        self._spellings, self._variables = (), []

    def add(self, secret: str, shortest: int = SHORTEST_SECRET) -> None:
        secret = secret.strip()
        if len(secret) >= shortest and secret not in self._spellings:
            escaped = json.dumps(secret)[1:-1]
            encoded = quote(secret, safe="", errors="replace")
            self._extend({secret, encoded, escaped, escaped.replace("/", "\\/")})

    def update(self, others: "Secrets") -> None:
        self._extend(set(others._spellings))

    def without(self, is_harmless: Callable[[str], bool]) -> "Secrets":
        rest = Secrets()
        rest._extend({secret for secret in self._spellings if not is_harmless(secret)})
        return rest

    def add_header(self, name: str, value: str) -> None:
        """Adds a credential header's value, with and without a scheme such as `Bearer`."""
        if re.search(_CREDENTIAL_HEADER, name):
            self.add(value)
            self.add(value.strip().rpartition(" ")[2])

    def add_variables(self, variables: Mapping[str, str]) -> None:
        """Adds those that look like secrets, and the secrets that are a part of one."""
        self._variables.append(variables)
        for name, value in variables.items():
            # `PWD` is a folder, and `GOOGLE_APPLICATION_CREDENTIALS` a file.
            is_path = re.fullmatch(r"[~.]{0,2}(/[\w .@-]+)+/?", value)
            found = [value[start:end] for start, end in shapes.secrets_in(value)]
            if not is_path and shapes.is_secret(name, value.strip()):
                found.append(shapes.without_scheme(value))
            found += ["".join(forms) for forms in _CONNECTION_PASSWORD.findall(value)]
            if not is_path:
                found += _parts(name, value)
            for secret in (*found, *map(unquote, found)):
                if not shapes.is_word(secret) and not shapes.is_placeholder(secret):
                    self.add(secret)

    def add_named(self, variable: str) -> None:
        """Adds one of the variables that it was given, whatever that looks like."""
        for variables in self._variables:
            self.add(variables.get(variable, ""))

    def add_env_files(self, folder: Path) -> None:
        """Reads those in the folder, below it, and above it within its git repository."""
        above = [folder, *folder.parents]
        top = next((i for i, each in enumerate(above) if os.path.exists(each / ".git")), 0)
        paths = [path for each in above[1 : top + 1] for path in each.glob(".env*")]
        for path in (*paths, *_env_files_in(folder)):
            if {"example", "sample", "template"}.intersection(path.name.split(".")):
                continue
            with contextlib.suppress(OSError):
                # A pipe, which some password managers put there, would block.
                if path.is_file():
                    with path.open("rb") as file:
                        text = re.sub(r"\r\n?", "\n", searchable(file.read(2**17)))
                    assigned = re.findall(_ASSIGNMENT, text)
                    self.add_variables({name: "".join(value).strip() for name, *value in assigned})

    def digest(self) -> str:
        """For a cache of what was masked, which holds only while these are the same."""
        return digest(sorted(self._spellings))

    def spans(self, text: str) -> list[Span]:
        spans = []
        for secret in self._spellings:
            start = text.find(secret) if secret in text else -1
            while start >= 0:
                spans.append((start, start + len(secret)))
                start = text.find(secret, start + len(secret))
        return spans

    def remove_from(self, value: Json) -> Json:
        """Replaces these, and nothing else."""
        if not self._spellings:
            return value
        if isinstance(value, str):
            for secret in self._spellings:
                value = value.replace(secret, MASK)
        elif isinstance(value, list):
            return [self.remove_from(item) for item in value]
        elif isinstance(value, dict):
            return {self.remove_from(key): self.remove_from(item) for key, item in value.items()}
        return value

    def _extend(self, spellings: set[str]) -> None:
        if not spellings.issubset(self._spellings):
            self._spellings = tuple(sorted(spellings.union(self._spellings), key=len, reverse=True))


def _parts(name: str, value: str) -> Iterator[str]:
    """Each key of a list, and the password of `user:password`."""
    if not shapes.names_a_secret(name := re.sub(r"(?i)(key|token)s$", r"\1", name)):
        return
    if value.startswith("Basic "):
        with contextlib.suppress(ValueError):
            value = base64.b64decode(value.removeprefix("Basic ")).decode()
    items = re.split(r"""[\s,;|"'\[\]{}]+""", value)
    passwords = [item.partition(":")[2] for item in (value, *items) if "://" not in item]
    for part in (*items, *passwords, *(item.partition("=")[2] for item in items)):
        if shapes.is_secret_pair(name, part) and not shapes.is_name(part):
            yield part


def _env_files_in(top: Path) -> Iterator[Path]:
    """The nearest first. Links to folders are not followed."""
    folders = [str(top)]
    for folder in folders:
        with contextlib.suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    if entry.name not in _NOT_SEARCHED and len(folders) < _MOST_FOLDERS:
                        folders.append(entry.path)
                elif entry.name.startswith(".env") or entry.name.endswith(".env"):
                    yield Path(entry.path)


# One for the process, as its environment, its terminal and its tracebacks are.
KNOWN = Secrets()
