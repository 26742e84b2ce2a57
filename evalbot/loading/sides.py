"""Loads the two sides of a check, without the workflows that the change cannot touch."""

import contextlib
import json

from evalbot.loading.loader import Loader
from evalbot.plan.bystanders import Contents, Notes, bystanders, notes_on
from evalbot.repo.version import Version
from evalbot.spec.project import Project
from evalbot.spec.workflow_files import namesakes
from evalbot.storage import Storage

NOTES = "cache/workflows-2.json"
# Below this, reading everything is quicker than asking git what is new.
FEWEST_EVALS_WORTH_NOTES = 200


def load_sides(
    old: Version, new: Version, cache: Storage, *, trusted: bool
) -> tuple[Loader, Project, Project]:
    """The loader leaves the same workflows out of any further version."""
    earlier = _read(cache)
    contents = Contents(new) if earlier else None
    left_out = bystanders(earlier, Contents(old), contents) if contents else {}
    hidden = (path for *_, paths in left_out.values() for path in paths)
    if left_out:
        # A new namesake renames an n8n workflow whose own file is untouched.
        shared = {path for group in namesakes({*old.modes(), *new.modes()}) for path in group}
        left_out = {name: note for name, note in left_out.items() if note[1] not in shared}
    loader = Loader({name: file for name, (_, file, *_) in left_out.items()}, hidden)
    # Else the base would lack a file with a slip, and what the change does to it go unseen.
    base = loader.load(old, allow_slips=True)
    head = loader.load(new, settings_from=None if trusted else base)
    if trusted and not head.problems and (earlier or len(head.evals) >= FEWEST_EVALS_WORTH_NOTES):
        notes = left_out | notes_on(head, contents or Contents(new))
        if notes != earlier:
            with contextlib.suppress(OSError):
                cache.write(NOTES, json.dumps(notes).encode())
    return loader, base, head


def _read(cache: Storage) -> Notes:
    try:
        stored = json.loads(cache.read(NOTES) or "{}")
        return {
            name: (noted, file, paths, hidden)
            for name, (noted, file, paths, hidden) in stored.items()
        }
    except (ValueError, TypeError, AttributeError):
        return {}
