"""Judges one replay against the checks of its eval."""
