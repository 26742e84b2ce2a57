"""Reads the functions that `call` and `patch` name, without running their files."""
