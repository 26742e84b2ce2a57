"""Replays the evals that a pull request touches, and says what it broke."""

__version__ = "0.1.0"
