import random

import pytest

from evalbot.matching.word_diff import as_one_edit, edits, words_of


@pytest.mark.parametrize(
    ("old", "new", "marked"),
    [
        ("Be brief.", "Be kind.", ["Be [-brief-]{+kind+}."]),
        ("Be brief.", "Always: Be brief.", ["{+Always:+} Be brief."]),
        ("Be brief. Never swear.", "Be brief.", ["Be brief. [-Never swear.-]"]),
        ("Use gpt-5.2 here", "Use gpt-5.3 here", ["Use [-gpt-5.2-]{+gpt-5.3+} here"]),
        ("a b\nc", "a b c", ["a · b [-⏎-]{+·+} c"]),
        ("请简短回答", "请详细回答", ["请[-简短-]{+详细+}回答"]),
        ("x 1 2 3 4 y", "X 1 2 3 4 Y", ["[-x-]{+X+} 1 2 3 4", "1 2 3 4 [-y-]{+Y+}"]),
    ],
)
def test_edits_are_marked_word_by_word(old, new, marked):
    assert [edit.marked for edit in edits(old, new)] == marked


def test_texts_that_differ_have_an_edit_that_can_be_read_back_from_its_sides():
    chance = random.Random(3)
    pieces = ["a", "b", "it's", ".", "-", "中", " ", " ", "\n", "1.5"]
    for _ in range(2000):
        old, new = ("".join(chance.choices(pieces, k=chance.randint(0, 12))) for _ in "12")
        found = edits(old, new)
        assert bool(found) == (old != new)
        for edit in found:
            again = as_one_edit(*edit.sides)
            assert words_of(again.removed) != words_of(again.added), (old, new)
