"""The line that starts the repository's server that has a route."""

import posixpath
import re

from evalbot.commands.init.dependencies import project_folder
from evalbot.commands.init.finding import find
from evalbot.commands.init.finding.entry import Entry as Way
from evalbot.commands.init.promptfoo import scripts
from evalbot.commands.init.promptfoo.entry import Entry
from evalbot.encoding import searchable
from evalbot.spec.targets import joined
from evalbot.values import JsonObject

_PARAMETER = re.compile(r"\{[^/]*\}|<[^/]*>")
_MOUNT = re.compile(r"""\.use\(\s*["'`](/[\w/-]*)["'`]""")


def start_for(entry: Entry, route: str, port: int) -> JsonObject:
    """The step's keys that start the one server with this route."""
    entries = find(entry.source.graph).entries
    found = [way for way in entries if route in way.routes]
    found = found or _node_servers(entry, route, port) or _django_servers(entry, route, port)
    # FastAPI redirects to the route, and a step follows no redirect.
    other = route.removesuffix("/") if route.endswith("/") else f"{route}/"
    if not found and (found := [way for way in entries if other in way.routes]):
        route = other
    found = found or [way for way in entries if any(_fits(route, own) for own in way.routes)]
    if found[1:]:
        found = [way for way in found if _is_deployed(entry, way)]
    if len(found) != 1:
        return {}
    step = scripts.installed(entry, found[0]) | {"path": route}
    return {key: step[key] for key in ("run", "port", "cwd", "env", "path") if key in step}


def _fits(path: str, route: str) -> bool:
    """A route that is all parameters would fit the path of any other server."""
    fixed = _PARAMETER.split(route)
    pattern = "[^/]+".join(map(re.escape, fixed))
    return bool("".join(fixed).strip("/") and re.fullmatch(pattern, path))


def _is_deployed(entry: Entry, way: Way) -> bool:
    """Whether a Dockerfile or Procfile in its folder starts it."""
    app, target = entry.source.graph.app, re.search(r"[\w.]+:\w+", way.step["run"])
    files = app.glob(joined(way.cwd or "", "{Dockerfile,Procfile}"))
    words = (word for file in files for word in re.findall(r"[\w.:]+", searchable(app.read(file))))
    return target is not None and target[0] in words


def _django_servers(entry: Entry, route: str, port: int) -> list[Way]:
    app, last = entry.source.graph.app, re.escape(route.strip("/").rpartition("/")[2])
    step, found = {"run": f"python manage.py runserver --noreload {port}", "port": port}, []
    for path in sorted(app.glob("**/manage.py")):
        cwd = posixpath.dirname(path)
        urls = (searchable(app.read(file)) for file in app.glob(joined(cwd, "**/urls.py")))
        if any(re.search(rf"""path\(\s*["'](.*/)?{last}/?["']""", text) for text in urls):
            found.append(Way("a server", "python", path, "", "", step, {}, cwd=cwd))
    return found


def _node_servers(entry: Entry, route: str, port: int) -> list[Way]:
    """A route of Next.js, or a file that listens, and has the route or mounts its router."""
    graph, found = entry.source.graph, []
    texts = {path: searchable(graph.app.read(path)) for path in sorted(graph.javascript.sources)}
    for path, text in texts.items():
        cwd = project_folder(path, "javascript", graph.app)
        pages = (f"app{route}/route", f"pages{route}")
        if posixpath.splitext(path)[0] in (joined(cwd, t, p) for t in ("", "src") for p in pages):
            line = "npx next dev"
        elif ".listen(" in text and re.fullmatch(r"[\w./-]+[jt]s", path):
            near = [texts[other] for other in texts if other.startswith(cwd)]
            if not (_has_route(text, route) or _mounts(text, route, near)):
                continue
            runner = "node" if path.endswith("js") else "npx tsx"
            line = f"{runner} {posixpath.relpath(path, cwd or '.')}"
        else:
            continue
        step = {"run": line, "port": port}
        found.append(Way("a server", "javascript", path, "", "", step, {}, cwd=cwd))
    return found


def _has_route(text: str, route: str) -> bool:
    return bool(re.search(rf"""\.(post|get|put|all)\(\s*["'`]{re.escape(route)}["'`]""", text))


def _mounts(text: str, route: str, others: list[str]) -> bool:
    mounts = {mount.rstrip("/") for mount in _MOUNT.findall(text)}
    rests = [route.removeprefix(m) or "/" for m in mounts if f"{route}/".startswith(f"{m}/")]
    return any(_has_route(other, rest) for rest in rests for other in others)
