"""`{$file: PATH}`: an input that is the text of a file."""

import posixpath

from evalbot.repo.secret_files import is_secret_file
from evalbot.repo.version import BadFile, Version
from evalbot.values import JsonObject

FILE = "$file"


def input_files(inputs: JsonObject) -> dict[str, str]:
    """The path of each such input, by its name."""
    return {
        name: posixpath.normpath(str(value[FILE]))
        for name, value in inputs.items()
        if isinstance(value, dict) and value.keys() == {FILE}
    }


def input_text(path: str, version: Version) -> str:
    """Raises BadFile."""
    if is_secret_file(version, version.resolve(path)):
        raise BadFile(f"`{path}` is a file of secrets, which no step is given")
    return version.text(path).strip()
