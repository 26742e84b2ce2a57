"""The kinds that run a function body of the user's."""

import re
from abc import abstractmethod
from contextlib import suppress
from pathlib import Path
from typing import ClassVar, Literal, Self

from msgspec.structs import replace

from evalbot.checks.finding import Finding, cannot_judge, scored
from evalbot.checks.kind import (
    LENIENT,
    THRESHOLD,
    CodeThrew,
    Graders,
    Key,
    Mentions,
    Need,
    OnOutput,
    Text,
)
from evalbot.checks.observed import Observed, ReplyOutput
from evalbot.errors import CannotEvaluate
from evalbot.json_text import parse_json
from evalbot.values import Json, is_number, to_json, to_text
from evalbot.wording import shorten

# No guard can see this comparison as it runs.
_COMPARED_WITH_TEXT = re.compile(
    r"""(?<!typeof )(?<![\w.$])output\s*[!=]==\s*["'`]|["'`]\s*[!=]==\s*output(?![\w.\[?$])"""
)


class CodeCheck(OnOutput):
    language: ClassVar[Literal["python", "javascript"]]
    takes = Key(
        Text,
        "A function body that returns true, a score from 0 to 1, or `{pass, score, reason}`. It "
        "sees `output`, `calls`, `inputs`, `steps` and `expected`.",
    )
    options: ClassVar = {
        "threshold": THRESHOLD,
        "lenient": LENIENT,
    }
    default_threshold = 0.5
    needs = frozenset({Need.SANDBOX})
    is_unquoted = True
    words = "true from"

    @property
    def mentions(self) -> Mentions:
        code = self.language, self.value
        return replace(super().mentions, every_call="calls" in self.value, code=code)

    def _is_as_strict(self, other: Self) -> bool:
        return self.value == other.value and self._asks_as_much(other)

    async def grade(self, value: Json, seen: Observed, graders: Graders) -> Finding:
        code = self.value
        if isinstance(value, ReplyOutput):
            code, value = self.guarded(code), seen.output
        elif value and isinstance(value, list) and all(isinstance(item, dict) for item in value):
            code = self.guarded_for_items(code)
        variables = {"output": value, "calls": [call.model_dump() for call in seen.calls]}
        try:
            result = await graders.run_code(self.language, code, variables)
        except CodeThrew as error:
            if not self.given.get("lenient"):
                raise
            return cannot_judge(value, str(error))
        return self._finding(result, value)

    def _finding(self, result: Json, value: Json) -> Finding:
        is_lenient, least = self.given.get("lenient"), self.given.get("threshold")
        if is_lenient and self.language == "python" and isinstance(result, str):
            with suppress(ValueError):
                result = parse_json(result if result.startswith("{") else result.lower())
        if isinstance(result, bool):
            return Finding(result, value)
        if isinstance(result, dict) and isinstance(result.get("pass"), bool):
            score = result["score"] if is_number(result.get("score")) else None
            reason = shorten(to_text(result["reason"]), 1000) if result.get("reason") else None
            is_low = least is not None and score is not None and score < least
            return Finding(result["pass"] and not is_low, value, reason, score)
        if is_lenient and is_number(result):
            holds = result >= least if least else result > 0
            return Finding(holds, value, f"scored {result:.4g}", result)
        if is_number(result) and 0 <= result <= 1:
            return scored(result, self.threshold, value)
        returned = shorten(to_json(result), 200)
        return cannot_judge(
            value, f"it returned {returned}, not true or false, or a score from 0 to 1"
        )

    @abstractmethod
    def guarded(self, code: str) -> str:
        """A body that does the same, but throws where it takes a reply's output for its text."""

    @abstractmethod
    def guarded_for_items(self, code: str) -> str:
        """Likewise, where it seeks a text in a list of mappings, such as an n8n node gives."""


class Python(CodeCheck):
    key = language = "python"

    def guarded(self, code: str) -> str:
        return (
            f"scope = {{}}; exec(compile({_source('reply.py')!r}, '<guard>', 'exec'), scope); "
            f"return scope['run']({code!r}, output, calls, expected, steps, inputs)"
        )

    guarded_for_items = guarded


class JavaScript(CodeCheck):
    key = language = "javascript"

    def guarded(self, code: str) -> str:
        if _COMPARED_WITH_TEXT.search(code):
            raise CannotEvaluate("`output` is an object, not the reply's text; write output.text")
        # The guard comes last, which leaves the check's line numbers as they are.
        return f"return guardReply(async function () {{{code}\n}});\n{_source('reply.js')}"

    def guarded_for_items(self, code: str) -> str:
        mistake = "`output` is a list of objects, not a text; write a path such as output[0].text"
        return (
            "for (const name of ['includes', 'indexOf']) Object.defineProperty(output, name, "
            f"{{value(item) {{ if (typeof item === 'string') throw new TypeError({mistake!r}); "
            f"return Array.prototype[name].apply(this, arguments); }}}}); {code}"
        )


def _source(name: str) -> str:
    return (Path(__file__).parent / "guards" / name).read_text(encoding="utf-8")
