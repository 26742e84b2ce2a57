"""Versions of a repository's files: a commit, or the working tree."""
