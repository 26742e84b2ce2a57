"""Which image code runs on, and whether `sandbox.setup` is for that image."""

import re
from collections.abc import Mapping

from evalbot.sandbox.programs import Runtime
from evalbot.spec.settings import SandboxSettings

# Each has one runtime only, so that pip would fail on the first and npm on the second.
STOCK_IMAGES = {"node": "node:24-slim", "python": "python:3.13-slim"}
_SIGNS: dict[Runtime, str] = {
    "node": r"\b(node|npm|npx|pnpm|yarn|corepack|package\.json)\b",
    "python": r"\b(python3?|pip3?|uv|poetry|pipenv|requirements|pyproject)\b",
}


def choose_image(
    runtime: Runtime, settings: SandboxSettings, environ: Mapping[str, str]
) -> tuple[str, bool]:
    """The image's name, and whether the setup is to be built on it."""
    if chosen := settings.image or environ.get("EVALBOT_IMAGE"):
        return chosen, True
    return STOCK_IMAGES[runtime], runtime in (_runtimes_named(settings) or [runtime])


def runtime_for_commands(settings: SandboxSettings) -> Runtime:
    return "node" if _runtimes_named(settings) == ["node"] else "python"


def _runtimes_named(settings: SandboxSettings) -> list[Runtime]:
    text = "\n".join([*settings.setup, *settings.setup_files])
    return [runtime for runtime, signs in _SIGNS.items() if re.search(signs, text)]
