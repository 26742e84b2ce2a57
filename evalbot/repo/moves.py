"""Files that a change moved, told as git does: by being at least half alike."""

import difflib
import itertools
import posixpath
from collections.abc import Collection

from evalbot.repo.version import LINK, BadFile, Version

ALIKE = 0.5
# Comparing contents is slow, so those with the same name come first.
MOST_COMPARED = 2000


def moved_files(old: Version, new: Version, around: Collection[str]) -> dict[str, str]:
    """The new path of each, by its old one. One of the two is in `around`."""
    gone, come = _only_in(old, new), _only_in(new, old)
    pairs = {
        *itertools.product((path for path in gone if path in around), come),
        *itertools.product(gone, (path for path in come if path in around)),
    }
    if not pairs:
        return {}
    before, after = old.blob_ids(gone), new.blob_ids(come)
    likeness = {}
    for rank, (was, now) in enumerate(sorted(pairs, key=_by_name)):
        if before[was] == after[now]:
            likeness[was, now] = 1.0
        elif rank < MOST_COMPARED:
            likeness[was, now] = _likeness(old, was, new, now)
    moves: dict[str, str] = {}
    for was, now in sorted(likeness, key=lambda pair: -likeness[pair]):
        if likeness[was, now] >= ALIKE and was not in moves and now not in moves.values():
            moves[was] = now
    return moves


def _only_in(version: Version, other: Version) -> list[str]:
    others = other.modes()
    return [path for path, mode in version.modes().items() if mode != LINK and path not in others]


def _by_name(pair: tuple[str, str]) -> tuple[bool, tuple[str, str]]:
    return posixpath.basename(pair[0]) != posixpath.basename(pair[1]), pair


def _likeness(old: Version, was: str, new: Version, now: str) -> float:
    """By their words, since a prompt is often one line."""
    try:
        words = old.text(was).split(), new.text(now).split()
    except BadFile:
        return 0
    return difflib.SequenceMatcher(None, *words, autojunk=False).quick_ratio()
