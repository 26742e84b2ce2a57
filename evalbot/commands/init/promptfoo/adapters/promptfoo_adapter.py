"""Calls providers, prompts and assertions as promptfoo does. Paths start at the step's `cwd`."""

import asyncio
import base64
import contextlib
import copy
import dataclasses
import functools
import importlib.util
import inspect
import json
import math
import os
import re
import subprocess
import sys
import textwrap
import urllib.request
from pathlib import Path
from typing import Any

# The same each time, so that a replay asks the same.
_UUID = "00000000-0000-4000-8000-000000000000"
_REASONS = dict.fromkeys(("end_turn", "stop_sequence"), "stop") | {"max_tokens": "length"}
_REASONS |= dict.fromkeys(("tool_use", "function_call"), "tool_calls")


def provider(
    file: str,
    function: str,
    options: Any,
    vars: Any,
    prompt: Any,
    test: Any = None,
    whole: bool = False,
    then: Any = (),
) -> Any:
    """The assertions in `then` run here, so that they see the files that it wrote."""
    given = echo(vars, prompt), _with_env(options), _context(vars, prompt, test)
    result = _call(file, function, *given)
    if result.get("error") or result.get("output") is None:
        raise RuntimeError(result.get("error") or "the provider gave no `output`")
    if then:
        context = {"prompt": given[0], "providerResponse": result}
        verdicts = [assertion(result["output"], context, vars=vars, **each) for each in then]
        result = result | {"verdicts": verdicts}
    return result if whole else result["output"]


def assertion(
    output: Any, context: Any, about: Any, vars: Any, file: str = "", function: str = ""
) -> Any:
    """A text in place of a result fails its check, and leaves the others to run."""
    called = _load(file, function) if file else _inline(about["code"])
    given = _Context(
        context, vars=vars, config=about["config"], test=about["test"] | {"vars": vars}
    )
    if "metadata" in context.get("providerResponse", ()):
        given["metadata"] = context["providerResponse"]["metadata"]
    try:
        result = _result(called(output, given))
    except Exception as error:
        result = f"it raised {error!r}"
    if given.lacked:
        raise RuntimeError(f"evalbot does not give this code `context.{given.lacked}`")
    if dataclasses.is_dataclass(result):
        result = result.__dict__
    return {"pass": result.get("pass_")} | result if isinstance(result, dict) else result


class _Context(dict):  # type: ignore[type-arg]
    lacked = None

    def __missing__(self, key: str) -> Any:
        is_of_response = key in ("providerResponse", "metadata") and "providerResponse" not in self
        if is_of_response or key in ("prompt", "provider", "logProbs", "trace"):
            self.lacked = key
        raise KeyError(key)

    def get(self, key: str, default: Any = None) -> Any:
        with contextlib.suppress(KeyError):
            return self[key]
        return default


def transform(file: str, function: str, output: Any, context: Any, vars: Any) -> Any:
    metadata = {k: v for k, v in context.get("providerResponse", {}).items() if k == "metadata"}
    if (result := _call(file, function, output, {"vars": vars} | metadata)) is None:
        raise RuntimeError("the transform gave nothing")
    return result


def transform_vars(file: str, function: str, work: Any, vars: Any) -> Any:
    if work is None:
        return vars
    own = {name: vars[name] for name in work["own"]} | work["lists"]
    made = own | _call(file, function, copy.deepcopy(own), {"prompt": {}, "uuid": _UUID})
    made = {k: v for k, v in made.items() if k not in work["lists"] or v != own[k]}
    for name, value in made.items():
        if name in work["fixed"] and value != own.get(name):
            raise RuntimeError(f"`transformVars` changes `{name}`, which a check has as it was")
        if work["expands"] and isinstance(value, list) and value and isinstance(value[0], str):
            raise RuntimeError(f"`{name}` is a list, of which promptfoo makes several tests")
        if isinstance(value, str) and value.startswith("file://"):
            path = Path(work["files"][name] if value == own.get(name) else value[7:])
            if path.suffix not in ("", ".txt", ".md", ".json", ".csv", ".html", ".xml"):
                raise RuntimeError(f"only a text can be read for `{name}`")
            made[name] = path.read_text(encoding="utf-8").strip()
    return vars | made


def make_vars(file: str, function: str, work: Any, prompt: str, vars: Any) -> Any:
    for name in work["names"] if work else ():
        result = _call(file, function, name, prompt, vars)
        if result.get("error") or not result.get("output"):
            raise RuntimeError(result.get("error") or f"{file} gave no `output`")
        vars = vars | {name: result["output"].strip()}
    return vars


def pictures(work: Any, vars: Any) -> Any:
    """Each becomes a `data:` address."""
    for name, file in (work or {}).items():
        kind = file.rpartition(".")[2].lower().replace("jpg", "jpeg")
        data = base64.b64encode(Path(file).read_bytes()).decode()
        vars = vars | {name: f"data:image/{kind};base64,{data}"}
    return vars


def command(words: list[str], options: Any, vars: Any, prompt: Any, test: Any = None) -> str:
    context = _context(vars, prompt, test)
    return _run(*words, echo(vars, prompt), json.dumps(_with_env(options)), json.dumps(context))


def tools(path: str, request: Any, vars: Any, prompt: Any, whole: bool = False) -> Any:
    """Asks once, and runs no tool. The output has the shape that promptfoo gives that API's."""
    asks = {"messages": _anthropic, "responses": _responses, "completions": _chat}
    ask = asks.get(path.rpartition("/")[2], _gemini)
    output, reason = ask(path, request, _messages(echo(vars, prompt)))
    if not output:
        raise RuntimeError("the reply is empty, or the model refused")
    return {"output": output, "finishReason": _REASONS.get(reason, reason)} if whole else output


def post(path: str, body: Any, vars: Any = None, headers: Any = None) -> Any:
    """To a model, through evalbot, which knows its address and adds the key."""
    url = os.environ["EVALBOT_GATEWAY"] + path  # noqa: TID251
    headers = {"Content-Type": "application/json"} | (headers or {})
    asked = urllib.request.Request(url, json.dumps(body).encode(), headers)
    with urllib.request.urlopen(asked) as response:
        return json.load(response)


def _chat(path: str, request: Any, messages: Any) -> Any:
    choice = post(path, request | {"messages": messages})["choices"][0]
    message = choice["message"]
    text, calls = message.get("content"), message.get("function_call") or message.get("tool_calls")
    both = {"openrouter": calls, "azure": text}.get(path.split("/")[1], message)
    return both if text and calls else calls or text, choice.get("finish_reason")


def _anthropic(path: str, request: Any, messages: Any) -> Any:
    system = [{"system": m["content"]} for m in messages if m["role"] == "system"]
    body = request | {"messages": [m for m in messages if m["role"] != "system"]}
    headers = {"anthropic-version": "2023-06-01"}
    if any(tool.get("type") == "web_fetch_20250910" for tool in request["tools"]):
        headers["anthropic-beta"] = "web-fetch-2025-09-10"
    reply = post(path, body | (system[0] if system else {}), headers=headers)
    blocks = [block for block in reply["content"] if not block["type"].endswith("thinking")]
    if blocks == reply["content"] and all(block["type"] != "tool_use" for block in blocks):
        texts = [block.get("text", "") for block in blocks]
    else:
        texts = [text for block in blocks if (text := block.get("text", _line(block)))]
    return "\n\n".join(texts), reply.get("stop_reason")


def _responses(path: str, request: Any, messages: Any) -> Any:
    texts = []
    for item in post(path, request | {"input": messages})["output"]:
        if item["type"] == "message":
            texts.append("".join(part.get("text", "") for part in item["content"]))
        elif item["type"] == "function_call":
            texts.append(_line(item))
    return "\n".join(filter(None, texts)), None


def _gemini(path: str, request: Any, messages: Any) -> Any:
    system = [*request.get("systemInstruction", {}).get("parts", ())]
    contents = []
    for message in messages:
        parts = message.get("parts") or [{"text": message["content"]}]
        if message["role"] == "system":
            system += parts
        else:
            contents.append({"role": message["role"].replace("assistant", "model"), "parts": parts})
    body = request | {"contents": contents}
    reply = post(path, body | ({"systemInstruction": {"parts": system}} if system else {}))
    parts = reply["candidates"][0].get("content", {}).get("parts", [])
    is_text = all("text" in part for part in parts)
    return "".join(part["text"] for part in parts) if is_text else parts, None


def _line(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def echo(vars: Any, prompt: Any) -> str:
    if isinstance(prompt, dict) and "template_in" in prompt:
        return str(_filled(vars[prompt["template_in"]].strip(), vars))
    return _text(prompt)


def make_prompt(file: str, function: str | None, context: Any, vars: Any) -> Any:
    context = context | {"vars": vars}
    if function:
        made = _call(file, function, context)
    else:
        made = _run(sys.executable, file, json.dumps(context))
    if isinstance(made, dict) and "prompt" in made:
        if made.get("config"):
            raise RuntimeError("move the `config` that the function gives to the step's `params`")
        made = made["prompt"]
    if not isinstance(made, str | list | dict):
        raise RuntimeError("the function gave no prompt")
    return _prompt(made, vars)


def print_prompt(words: list[str], context: Any, vars: Any) -> Any:
    return _prompt(_run(*words, json.dumps(context | {"vars": vars})), vars)


def _prompt(made: Any, vars: Any) -> Any:
    text = _text(_filled(_parsed(made) if isinstance(made, str) else made, vars))
    return {"text": text, "messages": _messages(text)}


def _call(file: str, function: str, *arguments: Any) -> Any:
    return _result(_load(file, function)(*arguments))


def _load(file: str, function: str) -> Any:
    path = Path(file).resolve()
    sys.path.insert(0, str(path.parent))
    spec: Any = importlib.util.spec_from_file_location(path.stem, path)
    module = sys.modules[path.stem] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return functools.reduce(getattr, function.split("."), module)


def _inline(code: str) -> Any:
    scope: dict[str, Any] = {"json": json, "math": math}
    exec("def main(output, context):\n" + textwrap.indent(code, "    "), scope)
    return scope["main"]


def _result(result: Any) -> Any:
    return asyncio.run(result) if inspect.iscoroutine(result) else result  # noqa: TID251


def _run(*words: str) -> str:
    done = subprocess.run(words, capture_output=True, encoding="utf-8", check=False)
    text = re.sub(r"\x1b\[[0-?]*[ -/]*[@-~]", "", done.stdout.strip())
    if done.returncode or (done.stderr.strip() and not text):
        raise RuntimeError(f"{words[0]} exited with {done.returncode}: {done.stderr[-2000:]}")
    return text


def _with_env(options: Any) -> Any:
    """A variable that is not set leaves its tag, as in promptfoo."""

    def value(tag: re.Match[str]) -> str:
        return json.dumps(os.environ.get(tag[1], tag[0]))[1:-1]  # noqa: TID251

    return json.loads(re.sub(r"\{\{ *env\.(\w+) *\}\}", value, json.dumps(options)))


def _context(vars: Any, prompt: Any, test: Any) -> Any:
    test = (test or {}) | {"vars": vars}
    return {"vars": vars, "test": test, "prompt": {"raw": echo(vars, prompt)}}


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)


def _parsed(text: str) -> Any:
    try:
        return json.loads(text) if text.lstrip().startswith(("[", "{")) else text
    except ValueError:
        return text


def _messages(text: str) -> Any:
    data = _parsed(text)
    return data if isinstance(data, list) else [{"role": "user", "content": text}]


def _filled(value: Any, vars: Any) -> Any:
    if isinstance(value, dict):
        return {key: _filled(item, vars) for key, item in value.items()}
    if isinstance(value, list):
        return [_filled(item, vars) for item in value]

    def variable(tag: re.Match[str]) -> str:
        if not tag[1]:
            raise RuntimeError(f"only a variable's name can be filled in here, not {tag[0]}")
        return _text(vars.get(tag[1], ""))

    tags = r"\{\{\s*(\w+)\s*\}\}|\{\{.*?\}\}|\{%.*?%\}"
    return re.sub(tags, variable, value) if isinstance(value, str) else value
