"""A check says the same of a change whether or not earlier replays left footprints."""

import pytest

from tests.coverage.shop import checked, shop

APP = """
from pathlib import Path

__all__ = ["run"]


def run(text):
    kind = "refund" if "refund" in text else "greeting"
    return ask(Path({where}).read_text(), text)
"""
FILES = {
    "texts/greeting.md": "You greet every customer warmly and by name.",
    "texts/refund.md": "You refund at most 100 euros to a customer.",
    "server.py": "PORT = 100\n",
    "run/style.css": "b {width: 100px}",
}
NAMED, PUT_TOGETHER = 'f"texts/{kind}.md"', '"te" + f"xts/{kind}.md"'


def headlines(app, file):
    """Without footprints, and with them."""
    assert app.repo.run(env=app.env).code == 0
    app.repo.replace(file, "100", "900")
    return [checked(app, *flags)[1].splitlines()[1] for flags in (["--no-cache"], [])]


@pytest.mark.parametrize("where", [NAMED, PUT_TOGETHER])
def test_a_prompt_file_that_no_eval_opens_is_untested(repo, model, where):
    app = shop(repo, model, APP.format(where=where), files=FILES)
    for headline in headlines(app, "texts/refund.md"):
        assert "tested: prompt text in `texts/refund.md:1`" in headline


@pytest.mark.parametrize("file", ["server.py", "run/style.css"])
def test_a_file_out_of_reach_is_not_called_safe(repo, model, file):
    app = shop(repo, model, APP.format(where=NAMED), files=FILES)
    for headline in headlines(app, file):
        assert "Nothing to test" in headline
