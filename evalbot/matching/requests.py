"""Whether a tool call has the arguments that a stub or a check names."""

import difflib
import fnmatch
import re
from urllib.parse import parse_qsl, unquote

from evalbot.privacy.shapes import MASK
from evalbot.values import Json, JsonObject, includes, to_text

HTTP_TOOL = "http.request"
ARGUMENTS = ("method", "url", "query", "headers", "body")
LOOPBACK = ("127.0.0.1", "localhost", "0.0.0.0", "::1")
# As an address spells them.
LOOPBACK_HOSTS = tuple(f"[{name}]" if ":" in name else name for name in LOOPBACK)
_METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS")


def has_arguments(tool: str, args: Json, wanted: JsonObject) -> bool:
    """A request's `url` may be a glob, and what HTTP cannot tell apart counts as the same."""
    if tool != HTTP_TOOL or not isinstance(args, dict):
        return includes(args, wanted)
    sent, wanted = _normalised(args), _normalised(wanted)
    sent["url"], _, own_query = str(sent.get("url")).partition("?")
    if isinstance(sent["query"], dict):
        sent["query"] = fields_in(own_query) | sent["query"]
    if isinstance(wanted.get("url"), str) and not _is_at(wanted.pop("url"), sent):
        return False
    # A form has only texts.
    if "form" in sent["headers"].get("content-type", ""):
        return includes(_as_texts(sent), _as_texts(wanted))
    return includes(sent, wanted)


def why_never_matched(tool: str, args: Json, wanted: JsonObject) -> str | None:
    """Why no request like this one could have those arguments, whatever the app sent."""
    if not (tool == HTTP_TOOL and isinstance(args, dict) and args.keys() == set(ARGUMENTS)):
        return None
    if odd := next((name for name in wanted if name not in ARGUMENTS), None):
        return f"a request has no `{odd}`, only {', '.join(f'`{name}`' for name in ARGUMENTS)}"
    url, sent = wanted.get("url", "*"), _normalised(args)["headers"]
    if not (isinstance(url, str) and re.match(r"(?i)https?://|(?:https?:?/?)?\*", url)):
        return f"`url` is the whole address: start `{to_text(url)}` with `https://` or `*`"
    wanted = _normalised(wanted)
    method = wanted.get("method", "GET")
    if not isinstance(method, str):
        return "`method` is one word: write a check for each"
    if method != args["method"] and (meant := _near(method)):
        return f"`{method}` is no method; did you mean `{meant}`?"
    for name, value in wanted["headers"].items():
        if sent.get(name) == MASK != value:
            return f"the header `{name}` is masked, so it can only be `{MASK}`"
    return None


def _near(method: str) -> str | None:
    """A rare one, such as PURGE, is like none of the usual ones."""
    as_long = [usual for usual in _METHODS if abs(len(usual) - len(method)) <= 1]
    alike = difflib.get_close_matches(method, as_long, n=1, cutoff=0.65)
    return alike[0] if alike and method not in _METHODS else None


def host_in(url: str) -> str:
    """With its port. The address may be a glob."""
    return re.sub(r"^[^/]*://|/.*", "", url).lower()


def _is_at(glob: str, sent: JsonObject) -> bool:
    """A glob without a `?` leaves the query open. One with it names every parameter."""
    place, has_query, query = glob.partition("?")
    urls = [url := _spelt_alike(sent["url"])]
    if (host := re.sub(r":\d+$", "", host_in(url))) in LOOPBACK_HOSTS:
        urls = [url.replace(host, other, 1) for other in LOOPBACK_HOSTS]
    if not any(fits_glob(url, _spelt_alike(place)) for url in urls):
        return False
    if not has_query or query == "*":
        return True
    wanted, given = fields_in(query), sent["query"]
    if not isinstance(given, dict) or given.keys() != wanted.keys():
        return False
    return all(fits_glob(to_text(given[name]), to_text(wanted[name])) for name in wanted)


def _spelt_alike(url: str) -> str:
    url = re.sub(r"^\w+://[^/*]*", lambda start: start[0].lower(), unquote(url))
    url = re.sub(r"^(https://[^/]*):443(?=/|$)|^(http://[^/]*):80(?=/|$)", r"\1\2", url)
    return re.sub(r"^\w+://[^/*]*$", r"\g<0>/", url)


def fits_glob(text: str, glob: str) -> bool:
    """Only `*` is special, since addresses have question marks and brackets."""
    return fnmatch.fnmatchcase(text, re.sub(r"[?\[]", r"[\g<0>]", glob))


def fields_in(encoded: str) -> JsonObject:
    """Of a query or a form."""
    return gathered(parse_qsl(encoded, keep_blank_values=True))


def gathered(pairs: list[tuple[str, Json]]) -> JsonObject:
    """A name that is repeated gets a list."""
    fields: dict[str, list[Json]] = {}
    for name, value in pairs:
        fields.setdefault(name, []).append(value)
    return {name: values if len(values) > 1 else values[0] for name, values in fields.items()}


def _normalised(args: JsonObject) -> JsonObject:
    args = dict(args)
    if isinstance(args.get("method"), str):
        args["method"] = args["method"].upper()
    headers = args.get("headers")
    headers = headers if isinstance(headers, dict) else {}
    args["headers"] = {name.lower(): to_text(value) for name, value in headers.items()}
    query = args.get("query") or {}
    args["query"] = fields_in(query) if isinstance(query, str) else _as_texts(query)
    return args


def _as_texts(value: Json) -> Json:
    if isinstance(value, dict):
        return {name: _as_texts(item) for name, item in value.items()}
    return [_as_texts(item) for item in value] if isinstance(value, list) else to_text(value)
