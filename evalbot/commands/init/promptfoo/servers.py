"""An HTTP provider on this machine as an `http` step, with the line that starts it."""

import posixpath
import re
from urllib.parse import urlsplit

from evalbot.commands.init.dependencies import project_folder
from evalbot.commands.init.finding import find
from evalbot.commands.init.finding.entry import Entry as Way
from evalbot.commands.init.promptfoo import environment, scripts
from evalbot.commands.init.promptfoo.entry import Entry, slug
from evalbot.commands.init.promptfoo.providers import Provider, headers_of
from evalbot.encoding import searchable
from evalbot.spec.targets import joined
from evalbot.values import JsonObject

_ADDRESS = re.compile(
    r"https?://(localhost|127\.0\.0\.1|0\.0\.0\.0)(:\d{1,4}|:[1-5]\d{4})?(/[^{]*)?"
)
_FIELD = re.compile(r"json((?:\.[A-Za-z_]\w*|\[\d+\])+)")
_FUNCTION = re.compile(r"\(.*?\)\s*=>|function\s*\(")
_NO_START = "echo 'Replace this with the line that starts your server.' >&2; exit 1"
_KEYS = ("url", "method", "headers", "body", "transformResponse", "responseParser")


def server_of(entry: Entry, name: str) -> Provider:
    settings = entry["config"]
    address = environment.in_setting(entry, str(settings["url"].value or name))
    if not _ADDRESS.fullmatch(address):
        raise entry.refusal("only a server on this machine is converted; see `init --call`")
    for key in ("transformRequest", "queryParams"):
        if settings[key]:
            raise settings[key].refusal(f"`{key}` is not converted; write `url` and `body` in full")
    settings.note_unknown_keys(_KEYS)
    url = urlsplit(address)
    start = _start(entry, url.path or "/", url.port or 80)
    step: JsonObject = {"kind": "http", "run": _NO_START, "port": url.port or 80} | start
    step["method"] = str(settings["method"].value or "POST").upper()
    step["path"] = start.get("path", url.path or "/") + (f"?{url.query}" if url.query else "")
    if headers := headers_of(settings, "the step's `env` can give the server a dummy key"):
        step["headers"] = headers
    picked = settings["transformResponse"] or settings["responseParser"]
    expression, transforms = str(picked.value or "").strip().rstrip(";"), list[Entry]()
    if field := _FIELD.fullmatch(expression):
        step["output"] = f"data{field[1]}"
    elif picked.names_a_file:
        raise picked.refusal("a `transformResponse` in a file is not converted")
    elif picked:
        call = "(json, text)" if _FUNCTION.match(expression) else ""
        step["output"] = "text"
        body = (
            "const text = output;\nlet json = null;\ntry { json = JSON.parse(text); } catch {}\n"
            f"const picked = ({expression}\n){call};\nreturn picked?.output || picked;"
        )
        transforms.append(picked.holding(body))
    else:
        step["output"] = "data || text"
    if not start:
        lacking = "evalbot starts the server itself: write that line as each step's `run`"
        entry.source.unconverted.append(entry.problem(lacking))
    return Provider(
        entry, slug(str(entry["label"].value or "")) or "server", {}, step, tuple(transforms)
    )


def _start(entry: Entry, route: str, port: int) -> JsonObject:
    """The step's keys that start the one server with this route."""
    entries = find(entry.source.graph).entries
    found = [way for way in entries if route in way.routes]
    found = found or _node_servers(entry, route, port) or _django_servers(entry, route, port)
    if not found:
        # FastAPI redirects to the route, and a step follows no redirect.
        route = route.removesuffix("/") if route.endswith("/") else f"{route}/"
        found = [way for way in entries if route in way.routes]
    if found[1:]:
        found = [way for way in found if _is_deployed(entry, way)]
    if len(found) != 1:
        return {}
    step = scripts.installed(entry, found[0]) | {"path": route}
    return {key: step[key] for key in ("run", "port", "cwd", "env", "path") if key in step}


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
    """A route of Next.js, or a file that has the route and listens."""
    graph, found = entry.source.graph, []
    has_route = re.compile(rf"""\.(post|get|put|all)\(\s*["'`]{re.escape(route)}["'`]""")
    for path in sorted(graph.javascript.sources):
        cwd, text = project_folder(path, "javascript", graph.app), searchable(graph.app.read(path))
        stem = posixpath.splitext(path)[0]
        if stem in (joined(cwd, top, f"app{route}/route") for top in ("", "src")):
            line = "npx next dev"
        elif has_route.search(text) and ".listen(" in text and re.fullmatch(r"[\w./-]+js", path):
            line = f"node {posixpath.relpath(path, cwd or '.')}"
        else:
            continue
        step = {"run": line, "port": port}
        found.append(Way("a server", "javascript", path, "", "", step, {}, cwd=cwd))
    return found
