"""A test repository's project and recorded runs, as they are on disk now."""

import json

from evalbot.documents.document import Document
from evalbot.loading.loader import Loader
from evalbot.records.store.runs import Store
from evalbot.repo.repository import Repository


def project_of(repo):
    with Repository(repo.root) as repository:
        project = Loader().load(repository.version(None))
    assert project.problems == []
    return project


def recorded(repo):
    return Store(repo.root).recorded(project_of(repo))


def jsonl(*values):
    return "".join(json.dumps(value) + "\n" for value in values).encode()


def made(repo, run, step):
    """The eval that `make` writes, as data."""
    ran = repo.evalbot("make", run, step, "--json")
    assert ran.code == 0, ran.text
    return Document("eval.yaml", repo.read(ran.json["file"])).parse()[0]
