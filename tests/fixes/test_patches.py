"""Patches are held to real `git apply`, and hunks to undoing a change exactly."""

import random

import pytest

from evalbot.errors import UsageError
from evalbot.fixes.line_edits import line_edits, whole_files
from evalbot.repo.hunks import hunks_between, undone
from evalbot.repo.patched import Patched
from evalbot.repo.patches import unified_diff
from evalbot.repo.repository import Repository

EDITS = {
    "plain.txt": (b"a\nb\nc\n", b"a\nB\nc\n"),
    "crlf.txt": (b"a\r\nb\r\nc\r\n", b"a\r\nB\r\nc\r\n"),
    "no newline.txt": (b"a\nb", b"a\nB"),
    "gains a newline.txt": (b"a", b"a\n"),
    "loses a newline.txt": (b"a\n", b"a"),
    "réponse/été à Paris.md": ("é\n".encode(), "è\n".encode()),
    'quote"and\ttab.txt': (b"a\n", b"b\n"),
    "separators.txt": ("a\x0cb\u2028c\rd\ne\n".encode(), "a\x0cb\u2028c\rd\nE\n".encode()),
    "dashes.txt": (b"-- a/x\n++ b/x\n", b"++ b/y\n"),
    "bom.txt": (b"\xef\xbb\xbfa\nb\n", b"\xef\xbb\xbfA\nb\n"),
    "new/added file.txt": (None, b"a\nb"),
    "deleted.txt": (b"a\nb\n", None),
    "added empty.txt": (None, b""),
    "deleted empty.txt": (b"", None),
    "emptied.txt": (b"a\n", b""),
}


def version_of(repo, files):
    with Repository(repo.root) as repository:
        return Patched(repository.nothing(), files)


@pytest.mark.parametrize("folder", ["", "apps/my bot/"])
def test_git_applies_the_patch_from_the_top_of_the_repository(repo, folder):
    repo.commit({folder + path: old for path, (old, _) in EDITS.items() if old is not None})
    edits = {path: new for path, (_, new) in EDITS.items()}
    with Repository(repo.root / folder) as repository:
        version = repository.commit("HEAD")
        patch = unified_diff(version, edits, repository.directory)
        assert whole_files(version, line_edits(version, edits)) == edits
    (repo.root.parent / "fix.patch").write_bytes(patch.encode())
    repo.git("apply", "--index", "../fix.patch")
    files = {path: repo.root / folder / path for path in EDITS}
    assert {path: f.read_bytes() if f.exists() else None for path, f in files.items()} == edits


def test_a_patched_version_lists_and_reads_its_edits_and_writes_nothing(repo):
    repo.commit({"a/kept": "1", "a/gone": "2", "a/edited": "3", "ab/other": "4"})
    with Repository(repo.root) as repository:
        edits = {"a/gone": None, "a/edited": b"x", "a/new": b"y", "ab/new": b"z"}
        patched = Patched(repository.working_tree(), edits)
        assert patched.files("a") == ["a/edited", "a/kept", "a/new"]
        assert sorted(patched.modes()) == patched.files()
        assert (patched.read("a/edited"), patched.exists("a/gone")) == (b"x", False)
        ids = patched.blob_ids(patched.files())
        assert repo.git("status", "--short") == ""
        repo.commit(edits)
        assert repository.commit("HEAD").blob_ids(ids) == ids


def test_edits_are_refused_on_a_file_that_has_changed_since(repo):
    edits = line_edits(version_of(repo, {"f": b"a\nb\n"}), {"f": b"a\nB\n"})
    with pytest.raises(UsageError, match="f:2 has changed"):
        whole_files(version_of(repo, {"f": b"a\nc\n"}), edits)


def test_undoing_every_hunk_gives_the_old_file_in_the_new_ones_line_endings(repo):
    chance = random.Random(1)
    words = ["if a:", "  b = 1", "  b = 2", "}", "", "return total", "return total + 1", "x"]
    for _ in range(400):
        before, after = ([*chance.choices(words, k=chance.randint(1, 9))] for _ in range(2))
        newline = chance.choice(["\n", "\r\n"])
        old = version_of(repo, {"f": "".join(f"{line}\n" for line in before).encode()})
        new = version_of(repo, {"f": "".join(line + newline for line in after).encode()})
        hunks = hunks_between(old, new, "f")
        chance.shuffle(hunks)
        restored = Patched(new, undone(hunks, old, new)).read("f")
        assert restored == old.read("f").replace(b"\n", newline.encode())


def test_neighbouring_lines_are_hunks_of_their_own_and_a_block_stays_whole(repo):
    old = version_of(repo, {"f": b"limit = 10\nname = 'a'\n"})
    new = version_of(repo, {"f": b"limit = 11\nif (x) {\n  y()\n}\nz()\nname = 'b'\n"})
    assert [list(h.lines) for h in hunks_between(old, new, "f")] == [[0], [1, 2, 3], [4], [5]]


@pytest.mark.parametrize("data", [b"\x81\xfe", b"a\0b"])
def test_a_file_that_is_not_text_has_no_hunks(repo, data):
    assert hunks_between(version_of(repo, {"f": b"a"}), version_of(repo, {"f": data}), "f") == []
