"""Where a workflow finds evalbot's action: on GitHub, or as a copy in the user's repository."""

import io
import json
import re
import zipfile
from importlib import metadata
from pathlib import Path

import evalbot

LOCAL = "./.github/actions/evalbot"
# Not `.zip`, `.whl` or `.pyz`, which common .gitignore files leave out.
ARCHIVE = "evalbot.archive"

_PACKAGE = Path(evalbot.__file__).parent
# The wheel has these among its metadata: see pyproject.toml.
_BESIDE_THE_PACKAGE = (
    "action.yml",
    "constraints.txt",
    "LICENSE",
    "pyproject.toml",
    "scripts/installation_key.py",
)


def installed_from() -> str | None:
    """The very commit that is running, if it was installed from a repository on GitHub."""
    try:
        origin = json.loads(metadata.distribution("evalbot").read_text("direct_url.json") or "{}")
    except metadata.PackageNotFoundError:
        return None
    found = re.search(r"[/@]github\.com/([\w.-]+/[\w.-]+?)(\.git)?/?$", origin.get("url", ""))
    commit = origin.get("vcs_info", {}).get("commit_id")
    return f"{found[1]}@{commit}" if found and commit else None


def local_action() -> dict[str, bytes]:
    """The copy's files. Its source is an archive, which the user's linters and searches pass by."""
    source, packed = _source(), io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, data in source.items():
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
    return {"action.yml": source["action.yml"], ARCHIVE: packed.getvalue()}


def is_this_version(copy: Path) -> bool:
    try:
        with zipfile.ZipFile(copy / ARCHIVE) as archive:
            return {name: archive.read(name) for name in archive.namelist()} == _source()
    except (OSError, zipfile.BadZipFile):
        return False


def _source() -> dict[str, bytes]:
    files = {name: _beside_the_package(name) for name in _BESIDE_THE_PACKAGE}
    for path in sorted(_PACKAGE.rglob("*")):
        if path.is_file() and path.suffix != ".pyc":
            files[path.relative_to(_PACKAGE.parent).as_posix()] = path.read_bytes()
    return files


def _beside_the_package(name: str) -> bytes:
    if (_PACKAGE.parent / "action.yml").exists():  # A checkout.
        return (_PACKAGE.parent / name).read_bytes()
    [path] = (f for f in metadata.files("evalbot") or () if f.match(f"extra_metadata/{name}"))
    return path.read_binary()
