"""One file's edit, with the file's name in any refusal."""

from collections.abc import Callable

from evalbot.repo.edits import Edits
from evalbot.repo.version import Version
from evalbot.spec.editing import CannotEdit


def edited(version: Version, path: str, change: Callable[[bytes], bytes]) -> Edits:
    before = version.read(path)
    try:
        after = change(before)
    except CannotEdit as error:
        raise CannotEdit(f"{path}: {error}") from None
    return {} if after == before else {version.resolve(path): after}
