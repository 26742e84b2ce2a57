"""Many files, and large ones: the app can open them all, and no write reaches the next replay."""

import os

import pytest

from evalbot.plan.own_code import far_folders
from evalbot.sandbox.own_code import copies, files
from evalbot.sandbox.workers.python import app_scratch
from tests.support.apps import given
from tests.support.containers import docker

MANY = {f"far/d{n // 20}/f{n}": str(n) for n in range(520)}
LOOK = "(find . -printf '%p %m %y\\n' | sort; find . -type f | sort | xargs cat) | cksum"
WRITES = [
    "echo x >>far/d3/f61; touch far/d4/new; rm far/d5/f100; chmod 600 far/d6/f120",
    "rm -r far/d7; mkdir far/d7; mv far/d8 far/moved; ln -s d9 far/d8",
    "echo x >far/d7/f140; echo x >far/d8/f160; rm -r far/d11",
    "for n in $(seq 8200); do echo >far/d1/f20; echo >far/d1/f21; done; echo x >far/d12/f240",
    "ln far/d13/f260 alias; echo x >alias",
    "true",
]
SHELL_IN_NODE = """
import { execSync } from "child_process";
export const run = ({ line }) => execSync(line).toString();
"""
SHELL_IN_PYTHON = """
import subprocess
def run(line):
    return subprocess.check_output(line, shell=True, text=True)
"""


@pytest.mark.parametrize("language", ["python", "javascript"])
def test_no_write_to_any_of_many_files_reaches_the_next_replay(contained, language):
    contained.repo.write(MANY)
    getattr(contained, language)(SHELL_IN_PYTHON if language == "python" else SHELL_IN_NODE)
    lines = [f"{LOOK}; {write}" for write in WRITES]
    assert len(set(contained.outputs(*given("line", *lines)))) == 1


@pytest.mark.parametrize("language", ["python", "javascript"])
def test_far_folders_are_left_out_until_the_app_reaches_for_one(contained, language, monkeypatch):
    monkeypatch.setattr(far_folders, "FEWEST_FILES", 500)
    sizes, pack = [], copies.pack

    def counted(*args):
        sizes.append(len((packed := pack(*args)).entries))
        return packed

    monkeypatch.setattr(copies, "pack", counted)
    contained.repo.write(MANY)
    getattr(contained, language)(SHELL_IN_PYTHON if language == "python" else SHELL_IN_NODE)
    assert contained.output(inputs={"line": "ls -d far; touch new"}) == "far\n"
    assert sizes == [3]
    # Both swallow a missing file, and only one follows a link.
    line = "cat far/d3/f61 || true" if language == "python" else "find . -name f61 | wc -l"
    assert contained.output(inputs={"line": line}).strip() == {"python": "61"}.get(language, "1")
    assert sizes == [3, 3, 522]


def test_only_the_folders_that_were_written_to_are_searched(tmp_path, monkeypatch):
    packed = files.with_folders({path: files.file_entry(b"x") for path in MANY})
    entries = [[f"{tmp_path}/{path}", *entry] for path, entry in packed.items()]
    scratch = app_scratch.Scratch({"scratch": [str(tmp_path)], "installed": None}, entries)
    scratch.restore()
    (tmp_path / "far/d3/f61").write_text("changed")
    searched, listdir = set(), os.listdir
    monkeypatch.setattr(os, "listdir", lambda path: searched.add(path) or listdir(path))
    assert not scratch.is_fresh()
    scratch.restore()
    assert scratch.is_fresh()
    assert (searched, (tmp_path / "far/d3/f61").read_text()) == ({f"{tmp_path}/far/d3"}, "x")


@pytest.mark.parametrize("language", ["python", "javascript"])
def test_large_files_can_be_read_and_those_that_fit_written(app, language):
    app.settings["sandbox"]["memory"] = "128m"
    getattr(app, language)(SHELL_IN_PYTHON if language == "python" else SHELL_IN_NODE)
    for name, size in {"fits.db": 5, "huge.bin": 33}.items():
        (app.repo.root / name).write_bytes(bytes(size * 2**20))
    line = "cat fits.db huge.bin | wc -c; echo >>fits.db && (echo >>huge.bin || echo refused)"
    refusal = ["refused"] if app.mode == "docker" else []
    for output in app.outputs(*given("line", line, line + " ")):
        assert output.split() == [str(38 * 2**20), *refusal]
    if app.mode == "docker":
        assert not docker("ps", "-aq", "--filter", f"name=evalbot-.*-{os.getpid()}-")
