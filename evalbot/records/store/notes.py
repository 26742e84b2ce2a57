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
    """Oldest first. A file has a note on each line."""
    notes: list[R] = []
    for file in sorted((root / FOLDER / folder).glob("*.json")):
        before = len(notes)
        try:
            for line in file.read_bytes().splitlines():
                notes.append(model.model_validate(json.loads(line)))
        except (OSError, ValueError):
            rest = f" from line {len(notes) - before + 1} on" if len(notes) > before else ""
            warnings.append(f"{FOLDER}/{folder}/{file.name} cannot be read, and is left out{rest}")
    return notes
