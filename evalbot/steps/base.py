"""What the kinds of step in evalbot's own format share."""

import functools
from collections.abc import Iterator, Mapping
from typing import Self

from evalbot import templates
from evalbot.documents.document import Place
from evalbot.plan import fingerprint
from evalbot.plan.paths import Reads
from evalbot.plan.reads import LANGUAGES, condition_reads, reads_of_templates
from evalbot.spec.project import Project
from evalbot.spec.providers import ALWAYS_OFFERED
from evalbot.spec.step import Code, FingerprintPart, Step
from evalbot.spec.tools import WORKSPACE_TOOLS
from evalbot.spec.workflow import Workflow
from evalbot.values import JsonObject, walk
from evalbot.wording import quoted_names

_ANY_CALL = Reads(frozenset({("tools",), ("models",)}))


class WrittenStep(Step):
    """A step in evalbot's own format.

    Its reads and its fingerprint follow from its keys, `traits` and `texts`. So a new key counts as
    behaviour without anyone remembering to say so.
    """

    def templates(self) -> Iterator[tuple[Place, str]]:
        for key, text in self.texts().items():
            if text.source and not isinstance(text, Code):
                yield (key,), text.source
        traits = self.traits
        for path, value in walk(traits.arguments):
            if isinstance(value, str):
                yield ("with", *path), value
        if traits.app:
            for name, source in traits.app.env.items():
                yield ("env", name), source

    def reads(self) -> Reads:
        return self._reads

    def __copy__(self) -> Self:
        """A mutant or a fork is a copy with other texts, so it works out its own reads."""
        copy = super().__copy__()
        copy.__dict__.pop("_reads", None)
        return copy

    @functools.cached_property
    def _reads(self) -> Reads:
        traits = self.traits
        tools = list(traits.prompt.tools) if traits.prompt else []
        if traits.tool:
            tools.append(traits.tool)
        reads = _reads_of(tuple(source for _, source in self.templates()), tuple(tools))
        if code := self.inline_code:
            reads |= LANGUAGES[code.language].reads(code.source)
        return reads | _ANY_CALL if traits.app else reads

    def parts(
        self, workflow: Workflow, project: Project, renames: Mapping[str, str]
    ) -> Iterator[FingerprintPart]:
        for key, text in self.texts().items():
            language = LANGUAGES[text.language] if isinstance(text, Code) else templates
            yield key, text.file or workflow.file, language.normalised(text.source)
        yield "definition", workflow.file, self._definition()
        if self.condition:
            yield "if", workflow.file, templates.normalised(templates.as_template(self.condition))
        reads = self.reads() | condition_reads(self)
        yield from fingerprint.data_parts(reads, workflow, project)
        yield from self._model_parts(workflow, project)
        yield from fingerprint.tool_parts(reads, project)
        if self.traits.in_sandbox or reads.among("tools", WORKSPACE_TOOLS):
            yield from fingerprint.sandbox_parts(project)
        if self.traits.app:
            yield from fingerprint.service_parts(project)

    def _definition(self) -> JsonObject:
        """Its keys, without the label and those that have a part of their own."""
        apart = {"description", "if"}
        for key in self.texts():
            apart |= {key, f"{key}_file"}
        return {key: value for key, value in self.written().items() if key not in apart}

    def _model_parts(self, workflow: Workflow, project: Project) -> Iterator[FingerprintPart]:
        settings, traits = project.settings, self.traits
        if prompt := traits.prompt:
            is_named_here = prompt.model is not None and prompt.model not in settings.models
            file = workflow.file if is_named_here else project.settings_file
            yield "model", file, fingerprint.model_identity(settings, prompt.model)
        elif traits.app:
            yield "endpoints", project.settings_file, fingerprint.endpoints(settings)
            # The app finds dummy keys for these, and may choose by them.
            if offered := [name for name in settings.vendors if name not in ALWAYS_OFFERED]:
                yield "providers", project.settings_file, offered
        elif self.may_ask_a_model():
            models = [fingerprint.model_identity(settings, n) for n in sorted(settings.models)]
            yield "model", project.settings_file, models

    def names(
        self, workflow: Workflow, project: Project, renames: Mapping[str, str]
    ) -> tuple[list[str], str] | None:
        if self.inline_code and self.may_ask_a_model():
            return sorted(project.settings.models), project.settings_file
        if self.traits.app:
            return sorted(map(repr, project.settings.egress)), project.settings_file
        return None

    def _require_one(self, *keys: str, optional: bool = False) -> None:
        given = [key for key in keys if getattr(self, key) is not None]
        if len(given) > 1:
            raise ValueError(f"has both `{given[0]}` and `{given[1]}`; keep one")
        if not given and not optional:
            raise ValueError("needs " + quoted_names(keys, " or "))


@functools.cache
def _reads_of(sources: tuple[str, ...], tools: tuple[str, ...]) -> Reads:
    return reads_of_templates(sources) | Reads(frozenset(("tools", tool) for tool in tools))
