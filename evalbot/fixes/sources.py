"""Which of the app's files the assistant may be shown."""

import posixpath
import re
from collections.abc import Iterable

from evalbot.fixes.target import FixTarget
from evalbot.plan.own_code.imports import graph_of, suffix_of
from evalbot.plan.own_code.javascript_modules import SUFFIXES
from evalbot.plan.own_code.watched import imported_by

_CODE = (".py", *SUFFIXES, ".sh", ".bash", ".rb", ".go", ".rs", ".java", ".php", ".sql")
# Prompts and settings. Tables, logs and databases are data, whoever names them.
_TEXTS = (".md", ".txt", ".prompt", ".j2", ".jinja", ".jinja2", ".tmpl", ".hbs", ".mustache")
_SETTINGS = (".yaml", ".yml", ".toml", ".json")
_PRIVATE = re.compile(r"(?i)(?:^|[/._-])(?:secrets?|credentials?)[/._-]|(?:^|/)\.env")


def sources_among(paths: Iterable[str], target: FixTarget) -> list[str]:
    """The paths that the target's own code imports, or names in its `watch` or its text."""
    project = target.start.candidate.project
    steps = [target.workflow.steps[key] for key in target.steps]
    own = [entry for step in steps if (entry := step.traits.app)]
    if not own:
        return []
    app, bench = graph_of(project).app, target.prover.bench
    imported = {path for entry in own for path in imported_by(entry, project)}
    globbed = (path for entry in own for glob in entry.watch or () for path in app.glob(glob))
    watched = {app.behind(path)[-1] for path in globbed}
    code = b"\n".join(app.read(path) for path in imported if suffix_of(path, app) in _CODE)

    def is_named(path: str) -> bool:
        name = re.escape(posixpath.basename(path).encode(errors="replace"))
        return path in watched or bool(re.search(rb"""["'`/]%s["'`]""" % name, code))

    def is_committed(path: str) -> bool:
        return bool(bench.head.project.version.sha) or bench.base.project.version.exists(path)

    sources = []
    for path in paths:
        suffix = suffix_of(path, app)
        if suffix in _CODE and path in imported:
            is_source = True
        elif suffix in (*_CODE, *_TEXTS, *_SETTINGS):
            is_source = (path in imported or is_named(path)) and is_committed(path)
        else:
            is_source = False
        if is_source and not _PRIVATE.search(path):
            sources.append(path)
    return sources
