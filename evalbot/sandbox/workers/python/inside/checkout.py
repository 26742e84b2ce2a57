"""Leads imports away from the checkout, which is one version, and into this side's copy.

`pip install -e libs/core` names the checkout in a `.pth` file or in a finder of its own.
`pip install libs/core` leaves a third version of the files in `site-packages`.
"""

from __future__ import annotations

import json
import os
import sys
from contextlib import suppress
from importlib.machinery import ModuleSpec
from importlib.util import spec_from_file_location
from typing import Any

from . import imports

_PACKAGE_FOLDERS = {"site-packages", "dist-packages"}


def prefer_the_copy(checkout: str) -> None:
    finder = _Redirector(os.path.realpath(checkout))
    search_path: list[str] = []
    for folder in sys.path:
        if os.path.basename(folder) in _PACKAGE_FOLDERS:
            search_path += finder.sources_installed_in(folder)
        search_path.append(finder.folder_in_copy(folder) or folder)
    sys.path[:] = dict.fromkeys(search_path)
    sys.meta_path.insert(0, finder)


class _Redirector:
    def __init__(self, checkout: str) -> None:
        self._checkout = checkout

    def folder_in_copy(self, folder: str) -> str | None:
        """None for a folder that is elsewhere, or that git ignores, as it does `.venv`."""
        real = os.path.realpath(folder)
        if imports.is_own(f"{real}/x") or not f"{real}/".startswith(f"{self._checkout}/"):
            return None
        twin = imports.APP + real[len(self._checkout) :]
        return twin if os.path.isdir(twin) and imports.is_own(f"{twin}/x") else None

    def sources_installed_in(self, packages: str) -> list[str]:
        """An installer notes where a package came from in `direct_url.json` (PEP 610)."""
        found = []
        for name in sorted(os.listdir(packages)) if os.path.isdir(packages) else ():
            with suppress(OSError, ValueError, KeyError):
                with open(f"{packages}/{name}/direct_url.json", "rb") as file:
                    origin = json.load(file)
                if origin["dir_info"].get("editable"):
                    continue
                from urllib.parse import unquote, urlsplit

                if twin := self.folder_in_copy(unquote(urlsplit(origin["url"]).path)):
                    found.append(f"{twin}/src" if os.path.isdir(f"{twin}/src") else twin)
        return found

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        for finder in later:
            if hasattr(finder, "find_spec") and (spec := finder.find_spec(name, path, target)):
                return self._in_copy(spec)
        return None

    def _in_copy(self, spec: ModuleSpec) -> ModuleSpec | None:
        if not (spec.has_location and spec.origin):
            return spec
        folder, file = os.path.split(os.path.realpath(spec.origin))
        if not (twin := self.folder_in_copy(folder)):
            return spec
        if not os.path.exists(f"{twin}/{file}"):
            raise ModuleNotFoundError(f"No module named {spec.name!r}", name=spec.name)
        return spec_from_file_location(spec.name, f"{twin}/{file}")
