"""Tells n8n's files from others. Every project asks, so this imports little."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

from evalbot.documents.document import Document
from evalbot.repo.version import BadFile, Version
from evalbot.spec.project import Project, once_per_project
from evalbot.spec.workflow import Workflow
from evalbot.spec.workflow_files import content_of, longer_names
from evalbot.values import Json, dig


def recognises(document: Document) -> bool:
    if not document.path.endswith(".json"):
        return False
    content = content_of(document)
    return any(map(is_workflow, content if isinstance(content, list) else [content]))


def read(document: Document, project: Project) -> Sequence[Workflow]:
    from evalbot.n8n.reading import workflows_in

    return document.once(workflows_in, _names_in(project).get(document.path))


@once_per_project
def _names_in(project: Project) -> dict[str, str]:
    return names_of_namesakes(project.version.glob(project.settings.workflows), project.version)


def names_of_namesakes(paths: Iterable[str], version: Version) -> dict[str, str]:
    def mentions_n8n(path: str) -> bool:
        with suppress(BadFile):
            return "n8n-nodes-" in version.text(path)
        return False

    return longer_names(paths, mentions_n8n)


def is_workflow(value: Json) -> bool:
    """Other tools' files have `nodes` and `connections` too, but none of n8n's types."""
    if not (isinstance(value, dict) and "nodes" in value):
        return False
    if isinstance(value["nodes"], list) and value["nodes"]:
        return any("n8n" in str(dig(node, "type")) for node in value["nodes"])
    return isinstance(value.get("connections"), dict)
