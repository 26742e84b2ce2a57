"""The manual's pages, and the examples on them."""

import re
import shlex

from tests.support.needs import PROJECT

DOCS = sorted(PROJECT.glob("docs/**/*.md"))
PAGES = [PROJECT / name for name in ("README.md", "CONTRIBUTING.md", "examples/README.md")] + DOCS


def name_of(page):
    return page.relative_to(PROJECT).as_posix()


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


def files_in(page):
    """A YAML example names its file in its first line."""
    return [(text.split("\n")[0].removeprefix("# "), text) for text in blocks(page, "yaml")]


def commands_in(page):
    """The arguments of each `sh` line that starts evalbot."""
    lines = (shlex.split(line, comments=True) for line in "".join(blocks(page, "sh")).splitlines())
    return [words[1:] for words in lines if words[:1] in (["evalbot"], ["scripts/evalbot"])]
