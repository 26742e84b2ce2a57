"""Runs in the sandbox: tries many versions of a step on many fixtures, in one job.

It is sent as text, so it imports nothing of evalbot. harness.js does the same for JavaScript.
"""

from __future__ import annotations

import ast
import dis
import json
import math
from datetime import date, timedelta
from types import SimpleNamespace
from typing import Any

THREW = "threw"
# It threw by a `raise` of its own, which is a rule like any other.
REFUSED = '"refused"'


class Harness:
    def __init__(self, plan: dict[str, Any]) -> None:
        self.plan = plan
        self.fuel = 0
        self.gaps: list[tuple[int, float | None]] = []
        self.last_seen: dict[int, Any] = {}
        self.versions = {name: self.define(code) for name, code in plan["versions"].items()}

    def define(self, code: str) -> Any:
        tree: Any = ast.parse(
            "def step(trigger, inputs, steps, artifacts, tools, models, score): 0"
        )
        body = ast.parse(code).body
        tree.body[0].body += [node for node in body if not isinstance(node, ast.ImportFrom)]
        tree.body[:0] = [node for node in body if isinstance(node, ast.ImportFrom)]
        names: dict[str, Any] = {"_evalbot_tick": self.tick, "_evalbot_see": self.see}
        names["print"] = lambda *_, **__: None
        exec(compile(tree, "<step>", "exec", dont_inherit=True), names)
        return names["step"]

    def tick(self, condition: Any) -> Any:
        self.fuel -= 1
        if self.fuel < 0:
            raise TimeoutError
        return condition

    def see(self, site: int, value: Any) -> Any:
        if len(self.gaps) < self.plan["most_gaps"] and site - 1 in self.last_seen:
            self.gaps.append((site, gap_between(self.last_seen[site - 1], value)))
        self.last_seen[site] = value
        return value

    def conduct(self, version: str, fixtures: str, allowance: int) -> str | None:
        """As JSON, `REFUSED`, `THREW`, or None where a real replay would be an error."""
        data = json.loads(fixtures)
        calls: list[tuple[str, Any]] = []
        unanswered: list[object] = []

        def call(name: str, args: Any = None) -> Any:
            earlier = sum(tool == name for tool, _ in calls)
            calls.append((name, json.loads(json.dumps(args))))
            if not (answers := data["stubs"].get(name)):
                unanswered.extend({name}.intersection(self.plan["read_only"]))
                return {"ok": True, "stubbed": True}
            stub = answers[min(earlier, len(answers) - 1)]
            if "fails" in stub:
                raise Exception(stub["fails"])
            return json.loads(json.dumps(stub["returns"]))

        names = data["trigger"], data["inputs"], data["steps"], self.plan["artifacts"]
        tools = SimpleNamespace(call=call)
        models = SimpleNamespace(generate=lambda *prompt, **_: unanswered.append(prompt))
        self.fuel = allowance
        try:
            output = self.versions[version](*names, tools, models, lambda *_, **__: None)
            text = json.dumps({"$output": output, "$calls": calls}, allow_nan=False)
        except (Exception, SystemExit) as error:
            text = REFUSED if is_deliberate(error) else THREW
        if self.plan["varying"] and text != THREW:
            text = json.dumps(json.loads(text, object_hook=self.steady))
        return None if unanswered else text

    def steady(self, mapping: dict[str, Any]) -> dict[str, Any]:
        return {key: item for key, item in mapping.items() if key not in self.plan["varying"]}

    def trial(self, fixtures: str, mutants: list[int]) -> Any:
        self.gaps = []
        original = self.conduct("traced", fixtures, self.plan["fuel"])
        allowance = self.plan["spare_fuel"] + 10 * (self.plan["fuel"] - self.fuel)
        if original in (None, THREW) or self.conduct("plain", fixtures, allowance) != original:
            return None
        killed = [n for n in mutants if differ(self.conduct(str(n), fixtures, allowance), original)]
        return original, killed, self.gaps


def differ(mutated: str | None, original: str) -> bool:
    if mutated is None or mutated == original:
        return False
    if mutated == THREW:
        return original != REFUSED
    return bool(json.loads(mutated) != json.loads(original))


def is_deliberate(error: BaseException) -> bool:
    trace: Any = error.__traceback__
    while trace.tb_next:
        trace = trace.tb_next
    code = trace.tb_frame.f_code
    is_a_raise = dis.opname[code.co_code[trace.tb_lasti]] == "RAISE_VARARGS"
    return bool(is_a_raise and code.co_filename == "<step>")


def gap_between(left: Any, right: Any) -> float | None:
    try:
        if not isinstance(left, int | float | date | timedelta):
            return 0 if left == right else None
        gap = left - right
        amount = gap.total_seconds() if isinstance(gap, timedelta) else float(gap)
    except Exception:
        return None
    return amount if math.isfinite(amount) else None


def run(plan: dict[str, Any]) -> list[Any]:
    harness = Harness(plan)
    return [harness.trial(*request) for request in plan["requests"]]
