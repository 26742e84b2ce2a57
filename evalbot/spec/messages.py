"""A step's `messages`, and the files that they attach."""

import posixpath
from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

from pydantic import Discriminator, Field, Tag, model_validator

from evalbot.repo.version import BadFile, Version
from evalbot.spec.base import Name, Spec

LARGEST_MIB = 20
_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".pdf")
# Providers go by a file's content, and so must the type that is sent with it.
_STARTS = {
    b"\x89PNG": "image/png",
    b"\xff\xd8\xff": "image/jpeg",
    b"GIF8": "image/gif",
    b"RIFF": "image/webp",
    b"%PDF": "application/pdf",
}


def _shape(value: Any) -> str:
    return "other" if isinstance(value, list | dict | Spec) else "text"


TextOr = Discriminator(_shape)


class File(Spec):
    file: Name = Field(description="An image or a PDF, from the repository's root. A template.")


Part = Annotated[Annotated[str, Tag("text")] | Annotated[File, Tag("other")], TextOr]


class Message(Spec):
    role: Literal["system", "user", "assistant"] = Field(description="Who says it.")
    content: Annotated[
        Annotated[str, Tag("text")] | Annotated[list[Part], Tag("other")], TextOr
    ] = Field(description="A template, or a list of templates and `{file: PATH}`.")

    @model_validator(mode="before")
    @classmethod
    def _one_file_needs_no_list(cls, value: Any) -> Any:
        is_one = isinstance(value, dict) and isinstance(value.get("content"), dict)
        return value | {"content": [value["content"]]} if is_one else value

    @model_validator(mode="after")
    def _only_users_attach(self) -> Self:
        if self.role != "user" and any(isinstance(part, File) for part in self.parts):
            raise ValueError("only a `user` message can hold a file")
        return self

    @property
    def parts(self) -> list[str | File]:
        return [self.content] if isinstance(self.content, str) else self.content


Messages = Annotated[
    Annotated[str, Tag("text")] | Annotated[list[Message], Field(min_length=1), Tag("other")],
    TextOr,
]


def files_in(messages: Messages | None) -> Iterator[tuple[int, str]]:
    """Each file's path, as a template, with the number of its message."""
    for index, message in enumerate(messages if isinstance(messages, list) else ()):
        yield from ((index, part.file) for part in message.parts if isinstance(part, File))


def possible_paths(template: str, version: Version) -> list[str]:
    """Every file that a path can come to. A change to any of them changes the step."""
    start, brace, _ = template.removeprefix("./").partition("{")
    if not brace:
        return [posixpath.normpath(start)]
    paths = version.files(start.rpartition("/")[0])
    return [path for path in paths if path.startswith(start) and path.lower().endswith(_SUFFIXES)]


def contents_of(template: str, version: Version) -> dict[str, str]:
    """A digest of each of those files that exists."""
    try:
        paths = filter(version.exists, possible_paths(template, version))
        real = {path: version.resolve(path) for path in paths}
    except BadFile as error:
        return {template: str(error)}
    blobs = version.blob_ids(real.values())
    return {path: blobs[target] for path, target in real.items()}


def read_attachment(path: str, version: Version) -> tuple[str, bytes]:
    """Its media type and its bytes. Raises BadFile."""
    kinds = "a PNG, JPEG, GIF, WebP or PDF file"
    if not path.lower().endswith(_SUFFIXES):
        raise BadFile(f"`{path}` is not {kinds}; read text as an artifact")
    if version.size_of(version.resolve(path)) > LARGEST_MIB * 2**20:
        raise BadFile(f"`{path}` is larger than {LARGEST_MIB} MiB")
    data = version.read(path)
    for start, media_type in _STARTS.items():
        if data.startswith(start):
            return media_type, data
    if data.startswith(b"version https://git-lfs"):
        raise BadFile(f"`{path}` is a Git LFS pointer; commit the file itself")
    raise BadFile(f"`{path}` is not {kinds}, despite its name")
