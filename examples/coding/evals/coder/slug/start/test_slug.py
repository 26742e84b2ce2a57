import unittest

from slug import slugify


class Slugs(unittest.TestCase):
    def test_words_are_joined(self):
        assert slugify("Hello, World!") == "hello-world"
