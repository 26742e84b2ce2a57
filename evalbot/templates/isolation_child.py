"""The process that `isolation` starts. A line of JSON comes in, and a line of JSON goes out."""

import importlib
import json
import resource
import signal
import sys

from evalbot import templates
from evalbot.errors import StepFailed
from evalbot.templates.isolation import MEMORY_MIB, SECONDS
from evalbot.values import Json, JsonObject, place_of, spelt

# What Jinja imports only when it needs it, by which time no file can be opened.
_LATE_IMPORTS = (
    *("encodings.ascii", "encodings.unicode_escape", "html", "jinja2.debug"),
    *("pprint", "textwrap", "unicodedata"),
)
_LIMITS = {
    resource.RLIMIT_AS: MEMORY_MIB * 2**20,
    resource.RLIMIT_CORE: 0,
    resource.RLIMIT_NPROC: 0,
    # No new file or socket, so the parent's environment in /proc is out of reach too.
    resource.RLIMIT_NOFILE: 0,
}


def serve() -> None:
    for name in _LATE_IMPORTS:
        importlib.import_module(name)
    for limit, value in _LIMITS.items():
        resource.setrlimit(limit, (value, value))
    print("ready", flush=True)
    for line in sys.stdin.buffer:
        # The parent keeps the time; this is for when it has been killed.
        signal.alarm(2 * SECONDS)
        print(json.dumps(_reply(*json.loads(line, parse_float=spelt)), default=str), flush=True)
        signal.alarm(0)


def _reply(function: str, source: Json, given: Json) -> JsonObject:
    try:
        return {"value": getattr(templates, function)(source, given)}
    except templates.MissingField as missing:
        is_data = isinstance(missing.holder, dict | list)
        return {"missing": missing.key, "in": place_of(missing.holder, given) if is_data else None}
    except templates.BadTemplate as error:
        return {"failed": str(error), "line": error.line}
    except StepFailed as error:
        return {"failed": str(error)}
    except Exception as error:
        return {"failed": f"the template failed: {type(error).__name__}"}
