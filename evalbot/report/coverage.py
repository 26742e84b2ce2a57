"""Coverage in words, as a table and as LCOV."""

from collections import Counter, defaultdict

from evalbot.results import Report
from evalbot.results.coverage import Coverage, spelt
from evalbot.wording import plural, some_names


def summary(report: Report) -> str | None:
    """Of a shard there is none, since another may have reached the rest."""
    if not report.coverage or report.shard:
        return None
    counts = _counts(report.coverage)
    title, noun = ("Patch coverage", "changed line") if report.base else ("Coverage", "line")
    said = []
    if known := counts[True] + counts[False]:
        said.append(f"{title}: {counts[True]:,} of {plural(known, noun)} tested.")
    if unknown := [row for row in report.coverage if row.tested is None]:
        places = [f"{report.directory}{row.file}:{spelt(row.lines)}" for row in unknown]
        said.append(f"Not observed: {some_names(places)}.")
    return " ".join(said)


def table(report: Report) -> list[tuple[str, ...]]:
    """A heading, and a row for each file."""
    rows: list[tuple[str, ...]] = [("File", "Lines", "Tested", "Not tested")]
    for file, own in _by_file(report).items():
        counts = _counts(own)
        known = counts[True] + counts[False]
        share = f"{100 * counts[True] // known}%" if known else "not observed"
        missed = [f"{spelt(row.lines, 8)} ({row.what})" for row in own if row.tested is False]
        rows.append((file, f"{counts.total():,}", share, "".join(missed)))
    return rows


def tools_never_called(report: Report) -> list[str]:
    return [name for name, was_called in report.tools_offered.items() if not was_called]


def lcov(report: Report) -> str:
    """Lines that were not observed are left out, since the format has no word for them."""
    lines = []
    for file, own in _by_file(report).items():
        hits = {line: row.tested for row in own if row.tested is not None for line in row.lines}
        # A name ends at the line's end.
        if hits and file.isprintable():
            lines += [f"SF:{report.directory}{file}"]
            lines += [f"DA:{line},{int(hit)}" for line, hit in sorted(hits.items())]
            lines += [f"LF:{len(hits)}", f"LH:{sum(hits.values())}", "end_of_record"]
    return "".join(f"{line}\n" for line in lines)


def _by_file(report: Report) -> dict[str, list[Coverage]]:
    found: defaultdict[str, list[Coverage]] = defaultdict(list)
    for row in report.coverage:
        found[row.file].append(row)
    return found


def _counts(rows: list[Coverage]) -> Counter[bool | None]:
    return Counter(row.tested for row in rows for _ in row.lines)
