"""Reads a version's files into a project."""

from evalbot.errors import InvalidFiles
from evalbot.loading.loader import Loader
from evalbot.repo.version import Version
from evalbot.spec.project import Project


def load(version: Version) -> Project:
    """The version's project. Raises `InvalidFiles` unless all of it is valid."""
    project = load_with_problems(version)
    if project.problems:
        raise InvalidFiles(project.problems)
    return project


def load_with_problems(version: Version) -> Project:
    """What is valid of the version's project; its `problems` name the rest."""
    return Loader().load(version)
