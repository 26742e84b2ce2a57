"""Gives a parser damaged copies of good input, and looks for a traceback or a hang.

python -m benchmarks.fuzz --parser NAME [--seconds 60] [--seed 1] [--samples FOLDER] [--keep FOLDER]
"""

import argparse
import contextlib
import copy
import io
import json
import random
import re
import signal
import sys
import time
import traceback
import zipfile
from collections import Counter
from pathlib import Path

from benchmarks.fuzz_samples import PARSERS
from evalbot.documents.document import Document
from evalbot.documents.writing import to_yaml
from evalbot.errors import EvalbotError
from evalbot.values import walk

HANG_SECONDS = 10
TEXTS = [
    *"\"'`\\{}[](),:;|#&*!?%$@<>=-./ \t\n\r\0\x1b\x85\xa0\u2028\ufeff²٣İ😀",
    *("", "\r\n", "\n\n", "---\n", "{{", "}}", "{%", "{{ a.b[0] }}", "={{ $('", "```", "<<: *a"),
    *("&a ", "*a", "!!set ", "? ", "\\ud83d", "\\u0000", "file://", "../", "[" * 300, "x" * 300),
    *("null", "true", "NaN", ".inf", "1e999", "-1", "0x1f", "9" * 25, "9" * 5000, "2024-02-30"),
    *("0001-01-01T00:00:00+14:00", "9999-12-31T23:59:59-14:00"),
]
VALUES = [None, True, False, 0, -1, 1.5, 1e308, 10**400, [], {}, [None], [[]], [{}], {"": None}]
WORD = re.compile(rb"\w+")


def damaged_bytes(data, rng):
    start = rng.randint(0, len(data))
    end = start + rng.choice([0, 0, 1, 1, 3, 40])
    other = rng.randint(0, len(data))
    if rng.random() < 0.3 and (word := WORD.search(data, start)):
        start, end = word.span()
    lines = data.splitlines(keepends=True) or [b""]
    piece = rng.choice(
        [b"", rng.randbytes(1), data[other : other + 30], rng.choice(lines)]
        + [rng.choice(WORD.findall(data[other : other + 500]) or [b""])]
        + [rng.choice(TEXTS).encode()] * 6
    )
    return data[:start] if rng.random() < 0.03 else data[:start] + piece + data[end:]


def damaged_value(value, rng):
    """One part is deleted, doubled, renamed or replaced. JSON in a text is damaged as JSON."""
    whole = [value]
    parts = list(walk(whole))
    path, part = rng.choice(parts[1:])
    holder, key = dict(parts)[path[:-1]], path[-1]
    other_path, other = rng.choice(parts[1:])
    other = copy.deepcopy(other)
    way = rng.random()
    if isinstance(part, str) and (way < 0.3 or (way < 0.7 and part.startswith(("{", "[")))):
        holder[key] = damaged("", part.encode(errors="replace"), rng).decode(errors="replace")
    elif way < 0.4 and holder is not whole:
        del holder[key]
    elif way < 0.5 and isinstance(holder, list):
        holder.append(copy.deepcopy(part))
    elif way < 0.5:
        holder[str(other_path[-1])] = copy.deepcopy(part)
    else:
        odd = copy.deepcopy(rng.choice(VALUES))
        holder[key] = rng.choice([odd, odd, odd, rng.choice(TEXTS), other, [part], {"a": part}])
    return whole[0]


def damaged(name, data, rng):
    if name.endswith(".xlsx") and rng.random() < 0.95:
        with contextlib.suppress(Exception):
            return damaged_archive(data, rng)
    # Most damage to bytes ends at the syntax, and so tests nothing behind it.
    if rng.random() < 0.75:
        with contextlib.suppress(ValueError, RecursionError, EvalbotError):
            if name.endswith(".yaml"):
                value = Document(name, data.decode()).read().content
                return to_yaml(damaged_value(value, rng)).encode()
            return json.dumps(damaged_value(json.loads(data), rng)).encode()
        with contextlib.suppress(ValueError, RecursionError, IndexError):
            found = rng.choice(list(re.finditer(rb"\{.*\}", data)))
            line = json.dumps(damaged_value(json.loads(found[0]), rng)).encode()
            return data[: found.start()] + line + data[found.end() :]
    return damaged_bytes(data, rng)


def damaged_archive(data, rng):
    old, written = zipfile.ZipFile(io.BytesIO(data)), io.BytesIO()
    sheets = [name for name in old.namelist() if "worksheets/" in name]
    chosen = rng.choice(rng.choice([sheets, old.namelist()]))
    with zipfile.ZipFile(written, "w") as new:
        for name in old.namelist():
            part = old.read(name)
            if name == chosen:
                found = rng.choice(list(re.finditer(rb'(?<=>)[^<]+|(?<==")[^"]*', part)))
                piece = damaged_bytes(found[0], rng)
                part = part[: found.start()] + piece + part[found.end() :]
            new.writestr(name, part)
    return written.getvalue()


class Hang(BaseException):
    """Passes any `except Exception`."""


def hang(*_):
    raise Hang


def outcome_of(sample, data):
    """Whether it was read or refused, or else the kind and place of the crash."""
    signal.setitimer(signal.ITIMER_PROF, HANG_SECONDS)
    try:
        return "read" if sample.read(data) else "refused", ""
    except EvalbotError:
        return "refused", ""
    except (Exception, Hang) as error:
        frames = traceback.extract_tb(error.__traceback__)
        last = ([f for f in frames if "evalbot" in Path(f.filename).parts] or frames)[-1]
        place = f"{type(error).__name__} in {Path(last.filename).name}:{last.lineno}"
        return place, "".join(traceback.format_exception(error, limit=-6))[-2000:]
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parser", choices=PARSERS, required=True)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--samples", type=Path, help="more traces, n8n files or promptfoo configs")
    parser.add_argument("--keep", type=Path, help="where to save an input for each crash")
    arguments = parser.parse_args()
    signal.signal(signal.SIGPROF, hang)
    samples, rng = list(PARSERS[arguments.parser](arguments.samples)), random.Random(arguments.seed)
    good = sum(outcome_of(sample, sample.data)[0] == "read" for sample in samples)
    outcomes, began = Counter(), time.monotonic()
    # So that a large sample does not take all the time.
    weights = [1 / (5000 + len(sample.data)) for sample in samples]
    while time.monotonic() - began < arguments.seconds:
        [sample] = rng.choices(samples, weights)
        data = sample.data
        for _ in range(rng.choice([1, 1, 1, 2, 3, 5])):
            data = damaged(sample.name, data, rng)
        outcome, details = outcome_of(sample, data)
        outcomes[outcome] += 1
        if details and outcomes[outcome] == 1:
            name = f"{arguments.parser}-{arguments.seed}-{outcomes.total()}-{sample.name}"
            print(f"{name}: {outcome}\n{details}", flush=True)
            if arguments.keep:
                (arguments.keep / name).write_bytes(data)
    print(
        f"{arguments.parser}: {outcomes.total()} inputs in {time.monotonic() - began:.0f} s "
        f"({time.process_time():.0f} s of processor time), "
        f"from {len(samples)} samples of which {good} are valid: {dict(outcomes)}"
    )
    return bool(outcomes.keys() - {"read", "refused"})


if __name__ == "__main__":
    sys.exit(main())
