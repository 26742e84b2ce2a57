"""Reads the files of one version into a project."""
