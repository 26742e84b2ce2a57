"""An app that greets or refunds, and what a check says of its lines."""

import textwrap

from tests.support.apps import App

ASK = """
import json, os, urllib.request


def ask(system, text, tools=()):
    messages = [{"role": "system", "content": system}, {"role": "user", "content": text}]
    body = {"model": "test", "messages": messages} | ({"tools": tools} if tools else {})
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    request = urllib.request.Request(url, json.dumps(body).encode())
    return json.load(urllib.request.urlopen(request))["choices"][0]["message"]["content"]
"""
GREETS = {"inputs": {"text": "hello"}, "expect": [{"contains": "ok"}]}
REFUNDS = {"inputs": {"text": "refund"}, "expect": [{"contains": "ok"}]}


def shop(repo, model, source, *evals, files=None, gate=None, **step):
    """Commits `app.py`, whose `run(text)` can use `ask`."""
    app = App(repo, "local").uses(model)
    app.settings["gate"] = gate or {}
    repo.write({"llm.py": ASK} | (files or {}))
    app.python(f"from llm import ask\n{textwrap.dedent(source)}", **step).write(*evals or [GREETS])
    repo.commit()
    return app


def lines(repo, ran, tested, file=None):
    """The lines with that result, as they are written."""
    rows = (row for row in ran.json["coverage"] if row["tested"] is tested)
    return [
        repo.read(row["file"]).split("\n")[number - 1].strip()
        for row in rows
        if file in (None, row["file"])
        for number in row["lines"]
    ]


def results(ran):
    return {(row["file"], row["what"]): row["tested"] for row in ran.json["coverage"]}


def checked(app, *flags):
    """The check, and its comment."""
    file = app.repo.root.parent / "comment.md"
    ran = app.repo.check("--no-fix", "--markdown", file, *flags, env=app.env)
    assert ran.code in (0, 1), ran.text
    return ran, file.read_text()
