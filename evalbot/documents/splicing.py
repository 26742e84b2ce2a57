"""Ways to write one change into a text, the tidiest first. `documents.editing` verifies them."""

import difflib
import json
import re
from collections.abc import Iterator

from evalbot.documents import layout, writing
from evalbot.documents.layout import Entry, TextSpan, column, lead, line_end, line_start, next_line
from evalbot.values import Json

_BLOCK_HEADER = re.compile(r"([^|>]*)[|>][-+\d]*")


class Splicer:
    def __init__(self, text: str, is_json: bool) -> None:
        self.text = text
        self.is_json = is_json
        self.root = layout.of_json(text) if is_json else layout.of_yaml(text)
        self._newline = "\r\n" if text.partition("\n")[0].endswith("\r") else "\n"

    def lines_of(self, span: TextSpan) -> str:
        return self.text[line_start(self.text, span.start) : line_end(self.text, span.end)]

    def replace_all(self, value: Json) -> Iterator[str]:
        if self.root is None:
            end = len(self.text)
            line_break = "" if self.text[-1:] in ("", "\n") else "\n"
            yield self._put(end, end, line_break + writing.to_yaml(value))
        else:
            new = self._inline(value, 0) if self.is_json else writing.to_yaml(value)[:-1]
            yield self._put(self.root.start, self.root.end, new)

    def replace(self, parent: TextSpan, entry: Entry, value: Json) -> Iterator[str]:
        text, old = self.text, entry.value
        if old.style in ("|", ">") and isinstance(value, str):
            yield from self._in_block_scalar(entry, value)
        if not parent.style:
            indent = column(text, entry.start)
            if entry.key:
                new = writing.after_key(value, indent, column(text, entry.opened))
            else:
                new = writing.after_dash(value, indent)
            if "\n" in new or "\n" in text[entry.opened : old.end]:
                # A comment on the key's line stays on it.
                spans_lines = "\n" in text[entry.opened : old.start]
                after = entry.opened if spans_lines else old.end
                first, newline, rest = new.partition("\n")
                new = first + text[after : line_end(text, after)] + newline + rest
                yield self._put(entry.opened, line_end(text, old.end), new)
            else:
                yield self._over(old, self._quoted_like(old, value) or new[1:])
        yield self._over(old, self._inline(value, entry.start))
        yield self._put(entry.opened, old.end, " " + writing.flow(value))
        if isinstance(value, str):
            # Before a comment such as `#1`, which would look like the rest of bare text.
            yield self._over(old, writing.quoted(value))

    def add(self, parent: TextSpan, name: str | int, value: Json, before: int) -> Iterator[str]:
        """`before` is the new entry's position among the others."""
        if parent.style:
            yield self._add_in_brackets(parent, name, value, before)
            return
        text, indent = self.text, column(self.text, parent.entries[0].start)
        tidy = writing.block({name: value} if isinstance(name, str) else [value], indent)
        head = f"{writing.flow(name)}:" if isinstance(name, str) else "-"
        for new in (tidy, f"{' ' * indent}{head} {writing.flow(value)}"):
            if before:
                end = line_end(text, parent.entries[before - 1].value.end)
                yield self._put(end, end, "\n" + new)
            else:
                start = self._above_comments(parent.entries[0].start)
                yield self._put(start, start, new + "\n")
        if before == len(parent.entries):
            # After a `|+` scalar, whose blank lines are its own.
            end = self._past_blank_lines(parent.end)
            yield self._put(end, end, tidy + "\n")

    def remove(self, parent: TextSpan, entry: Entry) -> Iterator[str]:
        text, end = self.text, entry.value.end
        index = parent.entries.index(entry)
        rest_of_line = text[end : line_end(text, end)].lstrip(" \t,")
        if not lead(text, entry.start).strip() and rest_of_line[:1] in ("", "#"):
            yield self._put(line_start(text, entry.start), next_line(text, end), "")
        if following := parent.entries[index + 1 :]:
            if "#" not in text[end : following[0].start]:
                yield self._put(entry.start, following[0].start, "")
            yield self._put(entry.start, end + text.startswith(",", end), "")
            yield self._put(entry.start, following[0].start, "")
        elif index:
            yield self._put(parent.entries[index - 1].value.end, end, "")

    def rename(self, key: TextSpan, name: str) -> Iterator[str]:
        if not self.is_json:
            yield self._over(key, self._quoted_like(key, name) or writing.bare(name))
        yield self._over(key, self._inline(name, key.start))

    def _add_in_brackets(self, parent: TextSpan, name: str | int, value: Json, before: int) -> str:
        text, entries = self.text, parent.entries
        at = entries[-1].start if entries else parent.start
        head = f"{self._inline(name, at)}: " if isinstance(name, str) else ""
        new = head + self._inline(value, at)
        if not entries:
            return self._put(parent.end - 1, parent.end - 1, new)
        comma = ", " if lead(text, at).strip() else ",\n" + lead(text, at)
        if before < len(entries):
            return self._put(entries[before].start, entries[before].start, new + comma)
        return self._put(entries[-1].value.end, entries[-1].value.end, comma + new)

    def _in_block_scalar(self, entry: Entry, value: str) -> Iterator[str]:
        text, old = self.text, entry.value
        header, *lines = text[old.start : old.end].split("\n")
        indent = column(text, entry.start)
        depths = [len(line) - len(line.lstrip(" ")) for line in lines if line.strip()]
        new = writing.literal(value, indent, min(depths, default=indent + 2) - indent)
        if new is None:
            return
        header = _BLOCK_HEADER.sub(lambda found: found[1] + new[0], header.rstrip("\r"), count=1)
        body = new[1:]
        # Lines that stay keep the spaces that an editor left on them.
        kept = [line.removesuffix("\r") for line in lines]
        matcher = difflib.SequenceMatcher(None, [k if k.strip() else "" for k in kept], body, False)
        for was, now, size in matcher.get_matching_blocks():
            body[now : now + size] = kept[was : was + size]
        last_break = "\n" if old.end == len(text) and value.endswith("\n") else ""
        for written in (body, new[1:]):
            scalar = "\n".join([header, *written])
            yield self._put(old.start, old.end, scalar + last_break)
            yield self._put(old.start, self._past_blank_lines(old.end), scalar + "\n")

    def _inline(self, value: Json, at: int) -> str:
        if not self.is_json:
            return writing.flow(value)
        pad, unit = lead(self.text, at), re.search(r"\n([ \t]+)", self.text)
        indent = unit[1] if unit and not pad.strip() else None
        written = json.dumps(value, ensure_ascii=False, indent=indent).replace("\n", "\n" + pad)
        return "".join(c if c.isprintable() or c < " " else json.dumps(c)[1:-1] for c in written)

    def _quoted_like(self, old: TextSpan, value: Json) -> str | None:
        is_plain = isinstance(value, str) and writing.flow(value) == value and "'" not in value
        quote = old.style if old.style in ("'", '"') else None
        return (
            f"{quote}{value}{quote}"
            if quote and is_plain and not set(value) & {'"', "\\"}
            else None
        )

    def _above_comments(self, at: int) -> int:
        start = line_start(self.text, at)
        while start and lead(self.text, start - 1).lstrip().startswith("#"):
            start = line_start(self.text, start - 1)
        return start

    def _past_blank_lines(self, at: int) -> int:
        return max(at, line_start(self.text, len(self.text) - len(self.text[at:].lstrip())))

    def _over(self, old: TextSpan, new: str) -> str:
        return self._put(old.start, old.end, f" {new}" if old.start == old.end else new)

    def _put(self, start: int, end: int, new: str) -> str:
        return self.text[:start] + new.replace("\n", self._newline) + self.text[end:]
