"""A trace's events as the page shows them. Values become text here: a browser rounds numbers."""

from collections.abc import Iterator

from evalbot.report.tables import amount
from evalbot.report.text import one_line, printable
from evalbot.results import EvalResult, Event, ToolCall
from evalbot.values import Json, JsonObject, to_json
from evalbot.wording import plural

LONGEST_TEXT = 50_000
_ONE_LINE = 60


def shown(text: str) -> str:
    rest = len(text) - LONGEST_TEXT
    cut = f"\n… and {plural(rest, 'more character')}" if rest > 0 else ""
    return printable(text[:LONGEST_TEXT].replace("\r\n", "\n")) + cut


def pretty(value: Json) -> str:
    text = to_json(value)
    return shown(text if len(text) <= _ONE_LINE else to_json(value, indent=2))


def event_data(event: Event) -> JsonObject:
    facts, text = [event.step, event.model], shown(event.text.rstrip("\n"))
    if call := event.call:
        facts, text = [call.tool, call.source], _call_text(call)
    elif event.kind == "output":
        text = pretty(_without_transcript(event.output))
    elif event.tools:
        text = "\n".join(filter(None, [text, one_line(f"asks for {', '.join(event.tools)}")]))
    if usage := event.usage:
        facts += [f"{usage.input_tokens:,} → {plural(usage.output_tokens, 'token')}"]
        facts += [amount(usage.seconds, "seconds") if usage.seconds else None]
    return {"kind": event.kind, "facts": one_line(" · ".join(filter(None, facts))), "text": text}


def events_in(result: EvalResult) -> list[Event]:
    """What a report holds of one replay without its trace."""
    calls = [Event(kind="call", call=call) for call in result.calls]
    events = [*_chat(result.output), *calls]
    if result.output is not None or result.outcome == "passed":
        events.append(Event(kind="output", output=result.output))
    return events


def chat_in(events: list[Event]) -> list[Event]:
    """A conversation as its person had it."""
    return [said for event in events if event.kind == "output" for said in _chat(event.output)]


def _call_text(call: ToolCall) -> str:
    answer = pretty(call.answer) if call.error is None else shown(f"failed: {call.error}")
    return f"{one_line(call.tool)}({pretty(call.args)})\n→ {answer}"


def _is_conversation(output: Json) -> bool:
    return (
        isinstance(output, dict)
        and output.keys() == {"text", "transcript", "state", "ended_by"}
        and isinstance(output["transcript"], list)
        and all(isinstance(entry, dict) for entry in output["transcript"])
    )


def _without_transcript(output: Json) -> Json:
    if _is_conversation(output):
        return {key: value for key, value in output.items() if key != "transcript"}
    return output


def _chat(output: Json) -> Iterator[Event]:
    for entry in output["transcript"] if _is_conversation(output) else ():
        action = f"({entry.get('tool')} {to_json(entry.get('args'))})"
        text = str(entry.get("content", action))
        yield Event(kind="user" if entry.get("role") == "user" else "reply", text=text)
