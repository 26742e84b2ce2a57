"""What one eval's replay on the head sent and gave in another way than on the base."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from evalbot.engine.behaviour.requests import Sent, name_of, pair, sent_in
from evalbot.engine.sample import Sample
from evalbot.json_text import parse_json
from evalbot.matching.word_diff import edits, words_of
from evalbot.models.tape import without_the_present
from evalbot.plan.paths import show
from evalbot.privacy.masker import DiffMasker
from evalbot.results import Aspect, Difference, StepRun, ToolCall
from evalbot.values import Json, JsonObject, KeyPath, same, to_json
from evalbot.wording import gist, shorten

_ROLES = {
    "system": "system prompt",
    "user": "user message",
    "assistant": "assistant message",
    "tool": "tool's answer",
}
_MOST_CALLS = 8
_LONGEST_VALUE = 300

# Where it is, and what each side has there.
_Place = tuple[str, Json, Json]


@dataclass
class Sides:
    """A sample of each side. `renames` gives the head's key for a step of the base."""

    workflow: str
    base: Sample
    head: Sample
    renames: dict[str, str]

    def __post_init__(self) -> None:
        assert self.base.tape is not None
        assert self.head.tape is not None
        self._since = self.head.tape.began
        self._olds, self._news = sent_in(self.base.tape), sent_in(self.head.tape)
        pair(self._olds, self._news, self.renames)

    @cached_property
    def had_other_answers(self) -> bool:
        requests = *self._olds, *self._news
        return any(not sent.other or sent.answer != sent.other.answer for sent in requests)

    def by_request(self) -> Iterator[list[Difference]]:
        """For each request that differs, in the head's order, what the app sent differently."""
        for new in self._news:
            found = self._in_request(new.other, new) if new.other else self._in_number(new)
            if rows := list(found):
                yield rows
        yield from (list(self._in_number(old)) for old in self._olds if not old.other)

    def in_results(self) -> Iterator[Difference]:
        olds = {self.renames.get(key, key): run for key, run in _ran(self.base).items()}
        news = _ran(self.head)
        for step in news | olds:
            places: list[tuple[Aspect, _Place]] = [("output", ("runs", step in olds, step in news))]
            if step in olds and step in news:
                places = list(self._in_run(olds[step], news[step]))
            for what, place in places:
                yield self._row(step, what, place, self.had_other_answers)

    def _in_request(self, old: Sent, new: Sent) -> Iterator[Difference]:
        if old.exchange.key == new.exchange.key:
            return
        places = list(self._sent_differently(old, new))
        if not (places or new.follows_another_answer):
            # Such as the order of the tools, or an image.
            bodies = old.exchange.call.body, new.exchange.call.body
            places = [("params", place) for place in self._places(*bodies)[:1]]
        yield from (self._row(new.step, what, place) for what, place in places)

    def _sent_differently(self, old: Sent, new: Sent) -> Iterator[tuple[Aspect, _Place]]:
        servers = [sent.exchange.call.model for sent in (old, new)]
        addresses = [server.base_url or server.provider for server in servers]
        if old.model != new.model:
            yield "model", ("", old.model, new.model)
        elif addresses[0] != addresses[1]:
            yield "model", ("address", addresses[0], addresses[1])
        yield from (("params", place) for place in self._places(old.params, new.params))
        yield from (("tools_offered", place) for place in self._in_tools(old.tools, new.tools))
        for role in ("system", "user") if new.follows_another_answer else _ROLES:
            for place in self._places(old.texts[role], new.texts[role], _ROLES[role], (old, new)):
                yield "prompt", place

    def _in_tools(self, olds: Mapping[str, Json], news: Mapping[str, Json]) -> Iterator[_Place]:
        gone, come = sorted(olds.keys() - news.keys()), sorted(news.keys() - olds.keys())
        if gone or come:
            yield "", gone, come
        for name in filter(olds.__contains__, news):
            yield from self._places({name: olds[name]}, {name: news[name]})
        if not (gone or come) and list(olds) != list(news):
            yield "order", list(olds), list(news)

    def _in_number(self, sent: Sent) -> Iterator[Difference]:
        """Of a request that only one side makes: how often each makes one of its kind."""
        everyone = *self._olds, *self._news
        name, step = name_of(sent, everyone), self.renames.get(sent.step, sent.step)
        own, others = (self._olds, self._news) if sent in self._olds else (self._news, self._olds)
        alike = [one for one in own if one.step == sent.step and name_of(one, everyone) == name]
        theirs = sum(one.other is not None for one in alike)
        if sent.follows_another_answer:
            # Both sides may have gone on with this kind, each in its own way.
            theirs += sum(
                self.renames.get(one.step, one.step) == step and name_of(one, everyone) == name
                for one in others
                if one.follows_another_answer and not one.other
            )
        base, head = (len(alike), theirs) if own is self._olds else (theirs, len(alike))
        if base != head:
            yield self._row(step, "model_calls", (name, base, head), sent.follows_another_answer)

    def _in_run(self, old: StepRun, new: StepRun) -> Iterator[tuple[Aspect, _Place]]:
        for tool in dict.fromkeys(call.tool for call in (*old.calls, *new.calls)):
            olds, news = ([call for call in run.calls if call.tool == tool] for run in (old, new))
            yield from (("tool_calls", place) for place in self._in_calls(tool, olds, news))
            for place in self._places(_errors_of(olds), _errors_of(news), tool):
                yield "tool_errors", place
        if old.error or new.error:
            before, after = (run.error and gist(run.error, _LONGEST_VALUE) for run in (old, new))
            yield from (("output", place) for place in self._places(before, after, "error"))
        else:
            yield from (("output", place) for place in self._in_output(old.output, new.output))

    def _in_calls(self, tool: str, olds: list[ToolCall], news: list[ToolCall]) -> list[_Place]:
        """Calls are paired by their arguments, whatever their order."""
        before, after = (
            Counter(to_json(self._steady(c.args)) for c in side) for side in (olds, news)
        )
        gone, come = (
            [{"tool": tool, "args": parse_json(args)} for args in sorted(calls.elements())]
            for calls in (before - after, after - before)
        )
        if len(gone) != len(come):
            masked = DiffMasker().mask([gone[:_MOST_CALLS], come[:_MOST_CALLS]])
            old, new = ([call | {"args": _clipped(call["args"])} for call in s] for s in masked)
            return [(tool, old, new)]
        return [
            place
            for old, new in zip(gone, come, strict=True)
            for place in self._places({tool: old["args"]}, {tool: new["args"]})
        ]

    def _in_output(self, old: Json, new: Json) -> list[_Place]:
        if all(isinstance(side, dict) and side.keys() == {"text", "data"} for side in (old, new)):
            part = "text" if None in (old["data"], new["data"]) else "data"
            old, new = old[part], new[part]
        return self._places(old, new, whole_texts=self.had_other_answers)

    def _places(
        self,
        old: Json,
        new: Json,
        about: str = "",
        requests: tuple[Sent, Sent] | None = None,
        *,
        whole_texts: bool = False,
    ) -> list[_Place]:
        """Each place where two values differ. Of a text, that is each edit."""
        old, new = self._steady(old), self._steady(new)
        if same(old, new):
            return []
        # Before any text is cut, which could leave a secret that no masker knows by its start.
        masked = DiffMasker().mask([old, new])
        places: list[_Place] = []
        for path, before, after in _unequal(*masked):
            where = about or show(path)
            if whole_texts or not (isinstance(before, str) and isinstance(after, str)):
                places.append((where, _clipped(before), _clipped(after)))
                continue
            for edit in edits(before, after):
                if not (requests and _repeats_an_answer(edit.removed, edit.added, *requests)):
                    places.append((where, *edit.sides))
        return places

    def _steady(self, value: Json) -> Json:
        return parse_json(without_the_present(to_json(value), self._since))

    def _row(self, step: str, what: Aspect, place: _Place, sampled: bool = False) -> Difference:
        about, base, head = parse_json(DiffMasker.shown(to_json(place)))
        return Difference(
            workflow=self.workflow,
            step=step,
            what=what,
            about=about,
            base=base,
            head=head,
            sampled=sampled,
        )


def _ran(sample: Sample) -> dict[str, StepRun]:
    return {key: run for key, run in sample.runs.items() if run.status != "skipped"}


def _errors_of(calls: list[ToolCall]) -> str | None:
    return "; ".join(sorted({call.error for call in calls if call.error})) or None


def _unequal(old: Json, new: Json, path: KeyPath = ()) -> Iterator[tuple[KeyPath, Json, Json]]:
    if isinstance(old, dict) and isinstance(new, dict) and not _differ_by_a_null(old, new):
        for key in old | new:
            yield from _unequal(old.get(key), new.get(key), (*path, key))
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, items in enumerate(zip(old, new, strict=True)):
            yield from _unequal(*items, (*path, index))
    elif not same(old, new):
        yield path, old, new


def _differ_by_a_null(old: JsonObject, new: JsonObject) -> bool:
    """Key by key, a null would look like the absent value on the other side."""
    return any((old | new)[key] is None for key in old.keys() ^ new.keys())


def _clipped(value: Json) -> Json:
    text = value if isinstance(value, str) else to_json(value)
    return value if len(text) <= _LONGEST_VALUE else shorten(text, _LONGEST_VALUE)


def _repeats_an_answer(removed: str, added: str, old: Sent, new: Sent) -> bool:
    """Whether the app only passes on what a model said to it, which is no edit of a prompt."""
    passages = [{word for word in words_of(text) if word[0].isalnum()} for text in (removed, added)]
    return new.follows_another_answer and passages[0] <= old.heard and passages[1] <= new.heard
