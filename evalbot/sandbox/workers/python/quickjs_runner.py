"""Runs one JavaScript function body on QuickJS, in a process that was forked for it."""

from __future__ import annotations

import importlib
import os
from typing import Any

from .link import Link, encode
from .supervisor import Setup, serve

# A long concatenation is kept in pieces, which the binding cannot pass on. `slice` joins them.
_ENGINE = """(({{write, exit}}) => ({{
  write: (line) => write(line.slice(0)), exit, wake() {{}},
  compile: (source) => (0, eval)("\\n".repeat({skipped}).concat(source)),
  file: "<input>", skippedLines: {skipped}, maxLog: {max_log},
}}))(globalThis)"""


def main(setup: Setup) -> None:
    # The `quickjs` package around this extension starts a thread, which rules out forking.
    context = importlib.import_module("_quickjs").Context()
    links: list[Link] = []
    context.add_callable("write", lambda line: links[0].write(line.encode()))
    context.add_callable("exit", os._exit)
    # QuickJS gives all sources one name, so the code's lines are numbered after the prelude's.
    engine = _ENGINE.format(skipped=setup["prelude"].count("\n") + 10, max_log=setup["max_log"])
    context.eval(f"globalThis.control = {setup['prelude']}({engine})")
    start, answer, turn = (context.eval(f"control.{name}") for name in ("start", "answer", "turn"))
    context.eval("delete globalThis.control; delete globalThis.write; delete globalThis.exit")

    def run(request: str, link: Link) -> None:
        links.append(link)
        context.set_memory_limit(setup["memory"])
        try:
            start(request)
            while (wait := _settle(context, turn)) is not None:
                if line := link.next_answer(wait / 1000):
                    answer(line)
        except Exception as error:
            # Short of memory, even the prelude cannot report what the code threw.
            cause = str(error).partition("\n")[0]
            hint = "if out of memory, see `sandbox.memory`"
            link.write(encode("result", {"error": f"{cause} ({hint})"}))

    serve(setup, run)


def _settle(context: Any, turn: Any) -> float | None:
    while context.execute_pending_job():
        pass
    wait: float | None = turn()
    return wait
