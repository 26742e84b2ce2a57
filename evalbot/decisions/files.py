"""One file's edit, with the file's name in any refusal."""

from collections.abc import Callable

from evalbot.documents.editing import CannotEdit
from evalbot.repo.edits import Edits
from evalbot.repo.version import Version


def edited(version: Version, path: str, change: Callable[[bytes], bytes]) -> Edits:
    before = version.read(path)
    try:
        after = change(before)
    except CannotEdit as error:
        raise CannotEdit(f"{path}: {error}") from None
    return {} if after == before else {version.resolve(path): after}
