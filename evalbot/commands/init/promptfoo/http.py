"""An HTTP provider: an `http` step for the repository's server, or a request to a model."""

import re
from dataclasses import replace

from evalbot.commands.init.promptfoo import environment, modules, scripts
from evalbot.commands.init.promptfoo.entry import Entry, slug
from evalbot.commands.init.promptfoo.prompts import as_json
from evalbot.commands.init.promptfoo.providers import Provider, provider_of
from evalbot.commands.init.promptfoo.servers import start_for
from evalbot.privacy.masker import holds_secret
from evalbot.spec.providers import PROVIDERS
from evalbot.values import JsonObject, dig

_UNSET = "\0"
_ADDRESS = re.compile(
    r"(?:https?://|(?=\0))(?P<host>[^/?]*?)(?::(?P<port>\d{1,4}|[1-5]\d{4}|\0))?"
    r"(?P<path>/[^?\0]*)?(?P<query>\?[^\0]*)?"
)
_LOCAL = ("localhost", "127.0.0.1", "0.0.0.0")
_USUAL_PORT = 3000
_CHAT = "/chat/completions"
_FIELD = re.compile(r"json((?:\.[A-Za-z_]\w*|\[\d+\])+)")
_FUNCTION = re.compile(r"\(.*?\)\s*=>|function\s*\(")
_NEEDS_MORE = re.compile(rf"^(?:{_FUNCTION.pattern})|(?<![\w.])(text|context)\b")
_NO_START = "echo 'Replace this with the line that starts your server.' >&2; exit 1"
_KEYS = ("url", "method", "headers", "body", "queryParams", "transformResponse", "responseParser")
# The step joins the pieces of a stream, and promptfoo's code takes it apart itself.
_OF_A_SERVER = r"""const line = (data) => (typeof data == "string" ? data : JSON.stringify(data));
const named = (event) => (event == "message" ? "" : `event: ${event}\n`);
const type = output.headers["content-type"] ?? "";
const text = /event-stream/.test(type)
  ? output.data.map((each) => `${named(each.event)}data: ${line(each.data)}\n\n`).join("")
  : /ndjson|jsonl|json-lines/.test(type) ? output.data.map(line).join("\n") : output.text;
let json = null;
try { json = JSON.parse(text); } catch {}
const response = {status: output.status, headers: output.headers, data: text};
"""
_OF_A_MODEL = """const json = output, text = JSON.stringify(json);
const response = {status: 200, headers: {}, data: text};
"""
_PICKED = """
if (picked?.error && !picked.output && picked !== json) throw new Error(picked.error);
return picked?.output || picked;"""


def server_of(entry: Entry, name: str, config: Entry) -> Provider:
    settings = entry["config"]
    for key in ("transformRequest", "request"):
        if settings[key]:
            raise settings[key].refusal(f"`{key}` is not converted; write `url` and `body` in full")
    address = environment.in_setting(entry, str(settings["url"].value or name), lambda _: _UNSET)
    if not (url := _ADDRESS.fullmatch(address)) or holds_secret(url["query"] or ""):
        raise entry.refusal("this address cannot be read, or may hold a key")
    settings.note_unknown_keys(_KEYS)
    route, is_local = url["path"] or "/", url["host"] in _LOCAL
    port = int(url["port"]) if (url["port"] or "").isdecimal() else None
    port = port or (80 if is_local and not url["port"] else _USUAL_PORT)
    # The repository's server may well have a route like that of a model's.
    hosts = url["host"], f"{url['host']}:{port}"
    is_a_models = any(service.is_at(host) for service in PROVIDERS.values() for host in hosts)
    start = {} if is_a_models or not (is_local or route != "/") else start_for(entry, route, port)
    if not start and route.endswith(_CHAT) and _UNSET not in address:
        return _model_at(entry, address.removesuffix(_CHAT), config)
    if is_a_models:
        raise entry.refusal("name this model as a provider, such as `ollama:chat:NAME`")
    if not (start or is_local):
        raise entry.refusal("no server of the repository has this route; see `init --call`")
    if not start:
        lacking = "evalbot starts the server itself: write that line as each step's `run`"
        entry.source.unconverted.append(entry.problem(lacking))
    elif not is_local:
        entry.note(f"evalbot asks the repository's own server for `{route}`, not this address")
    step: JsonObject = {"kind": "http", "run": _NO_START, "port": port, "path": route} | start
    step["method"] = str(
        settings["method"].value or ("POST" if settings["body"] else "GET")
    ).upper()
    step["path"] += url["query"] or ""
    whole = "{text: text, data: data, status: status, headers: headers}"
    field, transforms = _picking(settings, "output.data", _OF_A_SERVER)
    step["output"] = f"data{field}" if field else whole if transforms else "data || text"
    return Provider(entry, slug(str(entry["label"].value or "")) or "server", {}, step, transforms)


def _model_at(entry: Entry, base_url: str, config: Entry) -> Provider:
    settings = entry["config"]
    written = settings["body"].value
    body = as_json(written) if isinstance(written, str) else written
    if not isinstance(name := dig(body, "model"), str) or dig(body, "stream"):
        raise entry.refusal("a request to a model needs a JSON `body` with `model`, and no stream")
    headers = {key.lower(): header.value for key, header in settings["headers"].items().items()}
    key = str(headers.pop("authorization", "")).removeprefix("Bearer ")
    headers.pop("content-type", None)
    own = {"apiBaseUrl": base_url, "apiKey": key, "apiKeyRequired": False, "headers": headers}
    named = {"id": f"openai:chat:{name}", "label": entry["label"].value, "config": own}
    model = provider_of(entry.holding(named), config)
    field, transforms = _picking(settings, "output", _OF_A_MODEL)
    step = scripts.adapted("post", {"path": f"/openai/v1{_CHAT}"})
    step |= {"output": field.removeprefix(".")} if field else {}
    return replace(model, entry=entry, request=step, transforms=transforms)


def _picking(settings: Entry, json: str, before: str) -> tuple[str | None, tuple[Entry, ...]]:
    """The path of the answer in the response's JSON, or else the code that finds it."""
    picked = settings["transformResponse"] or settings["responseParser"]
    expression = str(picked.value or "").strip().rstrip(";")
    if (field := _FIELD.fullmatch(expression)) or not picked:
        return field[1] if field else None, ()
    if not (picked.names_a_file or _NEEDS_MORE.search(expression)):
        code, before = f"const picked = ({expression}\n);", f"const json = {json};\n"
    elif picked.names_a_file:
        code = modules.calling(picked, "json, text, {response}", "const picked = await ")
    else:
        call = "(json, text, {response})" if _FUNCTION.match(expression) else ""
        code = f"const picked = ((context) => ({expression}\n){call})({{response}});"
    modules.require_sealed(picked, code)
    modules.note_copies(picked)
    return None, (picked.holding(before + code + _PICKED),)
