"""The texts of a step, taken out of a file that the assistant should neither read nor edit whole.

An n8n file escapes its code into one line, and may hold pinned data and credentials' names.
"""

import json
from collections.abc import Iterable, Mapping

from evalbot.documents.editing import CannotEdit, set_value
from evalbot.fixes.candidates import BadPatch
from evalbot.spec.workflow import Workflow
from evalbot.values import dig, to_json


def excerpts(workflow: Workflow, keys: Iterable[str]) -> dict[str, str]:
    """By a name that stands in for a path. A value that is no text is shown as JSON."""
    places = workflow.excerpts(keys)
    content = workflow.document.parse()[0] if places else None
    values = {name: dig(content, *place) for name, place in places.items()}
    return {name: v if isinstance(v, str) else to_json(v, 2) for name, v in values.items()}


def with_excerpts(workflow: Workflow, data: bytes, texts: Mapping[str, str]) -> bytes:
    places, content = workflow.excerpts(workflow.steps), workflow.document.parse()[0]
    for name, text in texts.items():
        try:
            is_text = isinstance(dig(content, *places[name]), str)
            data = set_value(data, places[name], text if is_text else json.loads(text))
        except (ValueError, CannotEdit) as error:
            raise BadPatch(f"`{name}` cannot take that edit: {error}") from None
    return data
