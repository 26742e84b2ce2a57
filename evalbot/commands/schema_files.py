"""Keeps JSON Schemas in .evalbot/schemas/, where an editor finds them without a network.

They are not committed: each person has those of the evalbot that they installed, and an upgrade
changes no file of the repository.
"""

import json
import os
from contextlib import suppress
from pathlib import Path

from evalbot import __version__
from evalbot.errors import UsageError
from evalbot.repo.repository import SETTINGS_FILES
from evalbot.storage import FOLDER, Storage

SCHEMAS = f"{FOLDER}/schemas"
_STAMP = "schemas/installation"


def schema_comment(path: str) -> str:
    """The line that points the settings, workflow or eval at this path to its schema."""
    kind = {"workflows": "workflow", "evals": "eval"}.get(path.partition("/")[0], "settings")
    up = "../" * path.count("/") or "./"
    return f"# yaml-language-server: $schema={up}{SCHEMAS}/{kind}.json\n"


def write_schemas(root: Path) -> list[str]:
    """Writes every schema, and returns the paths."""
    from evalbot.loading.schemas import json_schemas

    if (root / FOLDER).is_symlink() or (root / SCHEMAS).is_symlink():
        raise UsageError(f"{SCHEMAS} is not written, since it is reached through a link")
    storage, paths = Storage(root / FOLDER), []
    try:
        for kind, schema in json_schemas().items():
            storage.write(f"schemas/{kind}.json", json.dumps(schema, indent=2).encode())
            paths.append(f"{SCHEMAS}/{kind}.json")
        storage.write(_STAMP, _installation())
    except OSError as error:
        raise UsageError(f"cannot write {SCHEMAS}: {error.strerror}") from None
    return paths


def refresh_schemas(root: Path) -> None:
    """Renews the schemas after an upgrade, and writes them in a clone whose settings name one."""
    stamp = Storage(root / FOLDER).read(_STAMP)
    if stamp == _installation():
        return
    # They only help an editor, so no command fails for want of them.
    with suppress(OSError, UsageError):
        if stamp is not None or _settings_name_a_schema(root):
            write_schemas(root)


def _installation() -> bytes:
    """Differs between installations, even of two commits with one version."""
    return f"{__version__} {os.stat(__file__).st_mtime_ns}".encode()


def _settings_name_a_schema(root: Path) -> bool:
    for name in SETTINGS_FILES:
        if (root / name).is_file():
            with open(root / name, "rb") as file:
                return SCHEMAS.encode() in file.read(4096)
    return False
