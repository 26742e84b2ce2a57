"""Faults of footprints. After each, a check has to find the one eval that a change breaks."""

import gzip
import json

from evalbot.storage import files_in

COUNT = 3
APP = "import importlib, json\n\n" + "".join(
    f"def f{n}():\n    return importlib.import_module('m{n}').read()\n\n" for n in range(COUNT)
)
APP += "def run(n):\n    return {'text': globals()[json.load(open('routes.json'))[n]]()}\n"
# Locally, an app can look outside its repository.
FULL_DISK = """
import os, resource
if os.path.exists({flag!r}):
    resource.setrlimit(resource.RLIMIT_FSIZE, ({size}, {size}))
"""


def _write_app(rig, app=APP):
    step = {"kind": "python", "call": "app:run", "with": {"n": "{{ inputs.n }}"}}
    rig.write({"s": step}, (), concurrency=1)
    for n in range(COUNT):
        spec = {"step": "s", "inputs": {"n": n}, "expect": [{"path": "text", "equals": "yes"}]}
        module = f"def read():\n    return open('data/{n}.txt').read()\n"
        rig.repo.write(
            {f"evals/w/passed-{n}.yaml": spec, f"m{n}.py": module, f"data/{n}.txt": "yes"}
        )
    rig.repo.commit({"app.py": app, "routes.json": [f"f{n}" for n in range(COUNT)]})


def _break_and_check(rig, shift=0):
    n = rig.random.randrange(COUNT)
    edits = [
        ("app.py", f"('m{n}').read()", f"('m{n}').read() * 2"),
        (f"m{n}.py", ".read()", ".read(2)"),
        (f"data/{n}.txt", "yes", "no"),
    ]
    ran = rig.repo.replace(*rig.random.choice(edits)).check("--no-fix", env=rig.env)
    broken = [name for name, result in ran.evals.items() if result["verdict"] == "regression"]
    assert (ran.code, broken) == (1, [f"passed-{(n - shift) % COUNT}"]), ran.text
    rig.outcomes["right"] += 1


def footprint_is_damaged(rig):
    def cut(data):
        return data[: rig.random.randrange(len(data))]

    def flipped(data):
        changed = bytearray(data)
        changed[rig.random.randrange(len(data))] ^= 1 << rig.random.randrange(8)
        return bytes(changed)

    def thinned(data):
        dependencies, states = json.loads(data)
        kept = rig.random.sample(dependencies, rig.random.randrange(len(dependencies)))
        return json.dumps([kept, states]).encode()

    def inside(damage):
        return lambda data: gzip.compress(damage(gzip.decompress(data)))

    _write_app(rig)
    rig.run()
    files = sorted(rig.repo.root.glob(".evalbot/footprints/*.gz"))
    assert len(files) == COUNT
    damages = [cut, flipped, lambda data: bytes(len(data)), *map(inside, (cut, flipped, thinned))]
    for file in files:
        file.write_bytes(rig.random.choice(damages)(file.read_bytes()))
    _break_and_check(rig)


def footprint_is_stale(rig):
    """A commit that nobody replayed sends each eval down another's path."""
    _write_app(rig)
    rig.run()
    shift = rig.random.randrange(1, COUNT)
    routes = {"routes.json": [f"f{(n + shift) % COUNT}" for n in range(COUNT)]}
    code = {"app.py": APP.replace("[n]", f"[(n + {shift}) % {COUNT}]")}
    rig.repo.commit(rig.random.choice([routes, code]))
    _break_and_check(rig, shift)


def footprint_is_half_written(rig):
    """The disk fills up as the app notes it, or the run is killed as it stores it."""
    if rig.random.random() < 0.5:
        (flag := rig.folder / "full").touch()
        _write_app(rig, APP + FULL_DISK.format(flag=str(flag), size=rig.random.randrange(500)))
        assert rig.run()["totals"]["passed"] == COUNT
        flag.unlink()
    else:
        _write_app(rig)
        process, folder = rig.start(), rig.repo.root / ".evalbot/footprints"
        count = rig.random.randrange(COUNT)
        rig.wait_for(lambda: len(files_in(folder)) > count, process)
        process.kill()
        rig.finish(process)
    _break_and_check(rig)
