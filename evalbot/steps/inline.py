"""The inline `javascript` and `python` steps: a function body, run in the sandbox."""

import re
from typing import TYPE_CHECKING, Any, Self

from pydantic import Field, model_validator

from evalbot.spec.base import Name
from evalbot.spec.step import Code, Language, Text, Traits
from evalbot.steps.base import WrittenStep
from evalbot.values import Json

if TYPE_CHECKING:
    from evalbot.replay.context import Replay

# The keys of a step with `call`, and the values with which they say nothing.
_OF_A_CALL: dict[str, Json] = {"call": None, "with": None, "watch": None, "cwd": None, "env": {}}
_READS_THE_CLOCK = re.compile(
    r"\bDate\.now\b|\bDate\s*\(\s*\)|\bnew\s+Date\b(?!\s*\()|\bTemporal\.Now\b"
    r"|\.(?:now|utcnow|today)\b|\btime\.(?:time|gmtime|localtime|strftime)|\bfrom time import\b"
)


class InlineStep(WrittenStep):
    """Runs code that the workflow holds. Its output is what the code returns."""

    kind: Language = Field(description="The language of `code`.")
    code: str | None = Field(
        default=None,
        description="The body of a function. It sees `trigger`, `inputs`, `steps`, `artifacts`, "
        "`tools`, `models` and `score`.",
    )
    code_file: Name | None = Field(
        default=None, description="A file with the `code`, from the repository's root."
    )

    @model_validator(mode="before")
    @classmethod
    def _is_no_call(cls, written: dict[str, Any]) -> dict[str, Any]:
        if written.keys() & {"code", "code_file"}:
            for key, nothing in _OF_A_CALL.items():
                if written.get(key, nothing) != nothing:
                    raise ValueError(f"`{key}` goes with `call`, not with inline code")
        return {key: value for key, value in written.items() if key not in _OF_A_CALL}

    @model_validator(mode="after")
    def _has_one_body(self) -> Self:
        self._require_one("code", "code_file", optional=True)
        if self.code is None and self.code_file is None:
            raise ValueError("needs `code` or `code_file` or `call`")
        return self

    @property
    def traits(self) -> Traits:
        return Traits(in_sandbox=True)

    def texts(self) -> dict[str, Text]:
        return {"code": Code(self.code or "", self.code_file, language=self.kind)}

    def reads_the_clock(self) -> bool:
        return bool(_READS_THE_CLOCK.search(self.code or ""))

    async def run(self, replay: "Replay") -> Json:
        from evalbot.replay.code import CodeHost, run_job
        from evalbot.sandbox.protocol import CodeJob

        sandbox = replay.project.settings.sandbox
        upstream = replay.workflow.upstream_of(replay.step)
        job = CodeJob(
            self.kind,
            self.code or "",
            replay.variables,
            timeout=self.timeout or sandbox.timeout,
            absent_steps=tuple(key for key in upstream if key not in replay.variables["steps"]),
            now=replay.clock,
            seed=replay.sample,
        )
        return await run_job(job, CodeHost(replay), replay)
