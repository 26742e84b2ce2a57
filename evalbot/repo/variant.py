"""The version that `--variant` names: a commit, another checkout, or the files that differ."""

from pathlib import Path

from evalbot.errors import UsageError
from evalbot.repo.patched import Patched
from evalbot.repo.repository import Repository, git_top
from evalbot.repo.version import Version
from evalbot.repo.working_tree import WorkingTree


def variant_version(name: str, repository: Repository, current: Version) -> Version:
    folder = Path(name)
    if not (name and folder.is_dir()):
        try:
            return repository.commit(name)
        except UsageError as error:
            raise UsageError(f"`--variant`: there is no folder `{name}`, and {error}") from None
    folder = folder.resolve()
    top = git_top(folder)
    if top and folder in (top, top / repository.directory):
        return Repository(top / repository.directory).working_tree()
    overlay = WorkingTree(folder, None)
    return Patched(current, {current.resolve(p): overlay.read(p) for p in overlay.files()})
