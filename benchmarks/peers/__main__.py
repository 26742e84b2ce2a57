"""Times evalbot beside other eval tools, on the same work.

python -m benchmarks.peers [--cases 1000] [--latency MS] [--rounds 5] [TOOL ...]

A peer is installed on first use, into an environment of its own below `--venvs`.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import NamedTuple

import yaml

from benchmarks.peers import workload

HERE = Path(__file__).resolve().parent
QUIET = dict.fromkeys(
    ("DO_NOT_TRACK", "PYDANTIC_AI_NO_BANNER", "PYDANTIC_AI_NO_VERSION_CHECK"), "1"
)


class Tool(NamedTuple):
    # Python's.
    arguments: list[str | Path]
    files: Callable
    # Without any, it runs in evalbot's environment.
    packages: tuple[str, ...] = ()


TOOLS = {
    "evalbot": Tool(["-m", "evalbot", "run", "--no-cache", "--json"], workload.as_evals),
    "pydantic-evals": Tool(
        [HERE / "with_pydantic_evals.py"],
        workload.as_one_dataset,
        ("pydantic-evals==2.82.0", "pydantic-ai-slim[openai]==2.82.0"),
    ),
    "inspect-ai": Tool(
        [HERE / "with_inspect_ai.py"], workload.as_one_dataset, ("inspect-ai==0.3.298", "openai")
    ),
    "bare": Tool([HERE / "bare.py"], workload.as_evals),
}


def python_with(packages, folder):
    if not packages:
        return sys.executable
    python, stamp = folder / "bin/python", folder / "installed"
    if not (stamp.exists() and stamp.read_text() == str(packages)):
        print(f"Installing {' '.join(packages)} into {folder}", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *packages], check=True)
        stamp.write_text(str(packages))
    return python


def lay_out(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        is_json = name.endswith(".json")
        (root / name).write_text(json.dumps(content) if is_json else yaml.safe_dump(content))
    subprocess.run(["git", "init", "--quiet"], cwd=root, check=True)
    subprocess.run(["git", "add", "."], cwd=root, check=True)


def measure(name, python, model, count):
    """Seconds, seconds of CPU, and MiB of one whole process, in a fresh folder and home."""
    tool = TOOLS[name]
    with tempfile.TemporaryDirectory() as home, tempfile.TemporaryFile("w+") as output:
        lay_out(root := Path(home, "project"), tool.files(workload.cases(count), model.url))
        environ = {"PATH": os.environ["PATH"], "HOME": home} | QUIET
        model.forget()
        started = time.perf_counter()
        process = subprocess.Popen([python, *tool.arguments], cwd=root, env=environ, stdout=output)
        _, status, used = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        if fault := fault_in(output.read(), model, count):
            sys.exit(f"{name} did not do the work, so nothing is compared: {fault}")
    # macOS counts bytes, and Linux KiB.
    memory = used.ru_maxrss / 1024 / (1024 if sys.platform == "darwin" else 1)
    return seconds, used.ru_utime + used.ru_stime, memory


def fault_in(printed, model, count):
    try:
        totals = json.loads(printed)["totals"]
    except (ValueError, KeyError):
        return f"it printed no totals, but {printed[:200]!r}"
    failing = count // workload.FAILING_EVERY
    if (totals["passed"], totals["failed"]) != (count - failing, failing):
        return f"{failing} of {count} should fail, and it reports {totals}"
    if sorted(model.asked) != list(range(1, count + 1)):
        return "it did not ask the model once for each case"
    if model.most_at_once > workload.AT_ONCE:
        return f"it had {model.most_at_once} requests open at once"
    return None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tools", nargs="*", metavar="TOOL", help=f"of {', '.join(TOOLS)}")
    parser.add_argument("--cases", type=int, default=1000)
    parser.add_argument("--latency", type=float, default=0, help="of each reply, in ms")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--venvs", type=Path, default=Path(sys.prefix, "peers"))
    given = parser.parse_args()
    names = list(dict.fromkeys(given.tools or TOOLS))
    if min(given.cases, given.rounds) < 1 or not set(names) <= TOOLS.keys():
        parser.error(f"--cases and --rounds start at 1, and the tools are {', '.join(TOOLS)}")

    pythons = {n: python_with(TOOLS[n].packages, given.venvs.resolve() / n) for n in names}
    model, runs = workload.Model(given.latency / 1000), {name: [] for name in names}
    for name in names:
        # So that no tool is timed while its files are first read and compiled.
        measure(name, pythons[name], model, 1)
    for turn in range(given.rounds):
        first = turn % len(names)
        for name in names[first:] + names[:first]:
            runs[name].append(measure(name, pythons[name], model, given.cases))

    medians = {name: [median(column) for column in zip(*runs[name], strict=True)] for name in names}
    print(f"| | time | CPU | memory | time against {names[0]} |\n|---|---|---|---|---|")
    for name, (seconds, cpu, memory) in medians.items():
        ratio = seconds / medians[names[0]][0]
        print(f"| {name} | {seconds:.2f} s | {cpu:.2f} s | {memory:.0f} MiB | {ratio:.1f}x |")
    print(f"\nMedians of {given.rounds}. Load {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores.")


if __name__ == "__main__":
    main()
