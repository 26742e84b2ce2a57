"""Calls providers, prompts and assertions as promptfoo does. Paths start at the step's `cwd`."""

import asyncio
import contextlib
import dataclasses
import functools
import importlib.util
import inspect
import json
import os
import re
import subprocess
import sys
import urllib.request
from pathlib import Path
from typing import Any


def provider(
    file: str,
    function: str,
    options: Any,
    vars: Any,
    prompt: Any,
    test: Any = None,
    whole: bool = False,
) -> Any:
    result = _call(file, function, echo(vars, prompt), options, _context(vars, prompt, test))
    if result.get("error") or result.get("output") is None:
        raise RuntimeError(result.get("error") or "the provider gave no `output`")
    return result if whole else result["output"]


def assertion(file: str, function: str, output: Any, context: Any, about: Any, vars: Any) -> Any:
    """A text in place of a result fails its check, and leaves the others to run."""
    called = _load(file, function)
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


def command(words: list[str], options: Any, vars: Any, prompt: Any, test: Any = None) -> str:
    context = _context(vars, prompt, test)
    return _run(*words, echo(vars, prompt), json.dumps(options), json.dumps(context))


def tools(request: Any, vars: Any, prompt: Any) -> Any:
    """Asks once, and runs no tool. The output is the text, the calls, or the message with both."""
    body = json.dumps(request | {"messages": _messages(echo(vars, prompt))}).encode()
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"  # noqa: TID251
    asked = urllib.request.Request(url, body, {"Content-Type": "application/json"})
    with urllib.request.urlopen(asked) as response:
        message = json.load(response)["choices"][0]["message"]
    text, calls = message.get("content"), message.get("tool_calls")
    if not (text or calls):
        raise RuntimeError(message.get("refusal") or "the reply is empty")
    return message if text and calls else calls or text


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


def _result(result: Any) -> Any:
    return asyncio.run(result) if inspect.iscoroutine(result) else result  # noqa: TID251


def _run(*words: str) -> str:
    done = subprocess.run(words, capture_output=True, encoding="utf-8", check=False)
    text = re.sub(r"\x1b\[[0-?]*[ -/]*[@-~]", "", done.stdout.strip())
    if done.returncode or (done.stderr.strip() and not text):
        raise RuntimeError(f"{words[0]} exited with {done.returncode}: {done.stderr[-2000:]}")
    return text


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
