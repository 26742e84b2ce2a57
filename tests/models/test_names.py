"""The models that evalbot suggests exist, by the official SDKs' lists, and have a price."""

import inspect
import re
from typing import get_args

from anthropic.resources.messages import DEPRECATED_MODELS
from anthropic.types import Model as ClaudeModel
from openai.types.shared import chat_model

from evalbot.models.prices import tariff_of
from evalbot.spec.settings import Model
from tests.support.needs import PROJECT

SHOWN = ("README.md", "action.yml", "docs/**/*", "examples/**/*", "evalbot/**/*")
# Not as a folder in an address, or a choice in a pattern.
NAME = re.compile(r"(?<!\|)\b(?:gpt-\d|claude-[a-z]+-\d|claude-\d)(?:[\w.-]*\w)?(?!/)")


def names_shown():
    paths = (path for pattern in SHOWN for path in PROJECT.glob(pattern))
    return {
        (name, str(path.relative_to(PROJECT)))
        for path in paths
        if path.is_file() and not {"__pycache__", ".evalbot"} & set(path.parts)
        for name in NAME.findall(path.read_text(errors="replace"))
    }


def current_names():
    """Those for which no shutdown is announced."""
    _, _, notices = inspect.getsource(chat_model).partition("Deprecated values:")
    listed = {*get_args(chat_model.ChatModel), *get_args(get_args(ClaudeModel)[0])}
    return listed - set(re.findall(r'"([\w.-]+)"', notices)) - set(DEPRECATED_MODELS)


def test_no_starter_example_page_or_message_names_a_model_that_is_retiring():
    current, shown = current_names(), names_shown()
    assert "gpt-5-mini" not in current
    assert any(path.startswith("evalbot/commands/init/starter") for _, path in shown)
    assert sorted((name, path) for name, path in shown if name not in current) == []


def test_the_models_that_are_named_and_the_newest_claude_have_a_price():
    newest = get_args(get_args(ClaudeModel)[0])[:2]
    for name in {*newest, *(name for name, _ in names_shown())}:
        provider = "anthropic" if name.startswith("claude") else "openai"
        assert tariff_of(Model(provider=provider, model=name)), name
