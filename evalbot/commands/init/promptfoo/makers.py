"""The programs that make a test's variables, and what can be told of them without running any."""

import re
from dataclasses import dataclass, field

from evalbot.commands.init.promptfoo.entry import Entry
from evalbot.values import JsonObject


@dataclass
class Makers:
    # Its `transformVars`, and the text of that code.
    transform: Entry | None = None
    code: str = ""
    # The lists of which the test has one item. The transform sees them whole.
    lists: JsonObject = field(default_factory=dict)
    # By variable.
    programs: dict[str, Entry] = field(default_factory=dict)
    # Those that name a file, and that the transform reads.
    files: dict[str, Entry] = field(default_factory=dict)
    # The variables that were filled in while converting. The step fails if it changes one.
    fixed: set[str] = field(default_factory=set)

    @classmethod
    def of(cls, transform: Entry) -> "Makers":
        if not isinstance(transform.value, str) or transform.value.startswith("package:"):
            raise transform.refusal("must be code, or a file of the repository")
        script = transform.script if transform.names_a_file else None
        makers = cls(transform, transform.text_in(script[0]) if script else transform.value)
        if "context.uuid" in makers.code:
            transform.note("`context.uuid` is the same in every replay, so replies can be cached")
        return makers

    @property
    def entries(self) -> list[Entry]:
        return [*filter(None, [self.transform]), *self.programs.values()]

    def reads(self, name: str) -> bool:
        return bool(re.search(rf"\b{re.escape(name)}\b", self.code))

    def may_set(self, name: str, is_given: bool) -> bool:
        is_assigned = re.search(rf"""\b{re.escape(name)}["'\]]*\s*(:|=(?!=))""", self.code)
        return name in self.programs or bool(is_assigned if is_given else self.reads(name))
