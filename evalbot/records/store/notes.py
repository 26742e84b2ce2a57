"""Small records with a file each, so that writers never wait for or overwrite one another."""

import json
from pathlib import Path
from typing import TypeVar

from evalbot.privacy.masker import masked_answer
from evalbot.results import Result, new_id
from evalbot.storage import FOLDER, Storage

R = TypeVar("R", bound=Result)


def write_note(root: Path, folder: str, note: Result) -> None:
    data = json.dumps(masked_answer(note).model_dump()).encode()
    Storage(root / FOLDER).write(f"{folder}/{new_id(folder)}.json", data)


def read_notes(root: Path, folder: str, model: type[R], warnings: list[str]) -> list[R]:
    """Oldest first."""
    notes = []
    for file in sorted((root / FOLDER / folder).glob("*.json")):
        try:
            notes.append(model.model_validate(json.loads(file.read_bytes())))
        except (OSError, ValueError):
            warnings.append(f"{FOLDER}/{folder}/{file.name} cannot be read, and is left out")
    return notes
