import unittest

from slug import slugify


class Accents(unittest.TestCase):
    def test_letters_are_kept(self):
        assert slugify("Crème brûlée") == "creme-brulee"

    def test_capitals_are_kept(self):
        assert slugify("Ångström") == "angstrom"
