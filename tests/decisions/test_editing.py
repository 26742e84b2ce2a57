import copy
import json
import random

import pytest

from evalbot.documents.document import Document
from evalbot.documents.editing import CannotEdit, remove, rename_key, set_value
from evalbot.documents.writing import to_yaml
from evalbot.errors import UsageError
from evalbot.repo import edits
from tests.support.random_values import text, value


def read(data, name="a.yaml"):
    content, problems = Document(name, data.decode().replace("\r\n", "\n")).parse()
    assert not problems
    return content


def test_what_is_written_reads_back_the_same():
    rng = random.Random(1)
    for written in [{"k" * 2000: [{"k" * 2000: 1}]}, *({"a": value(rng)} for _ in range(3000))]:
        assert json.dumps(read(to_yaml(written).encode())) == json.dumps(written)


def test_an_eval_is_written_as_a_person_would():
    spec = {
        "step": "classify",
        "inputs": {"country": "NO"},
        "steps": {"fetch": {"output": {"body": "Dear team,\nhelp"}}},
        "expect": [{"path": "data.tags[0]", "one_of": ["a", "b"]}, {"judge": "Is polite"}],
    }
    assert to_yaml(spec).splitlines() == [
        "step: classify",
        'inputs: {country: "NO"}',
        "steps:",
        "  fetch:",
        "    output:",
        "      body: |-",
        "        Dear team,",
        "        help",
        "expect:",
        '  - {path: "data.tags[0]", one_of: [a, b]}',
        "  - judge: Is polite",
    ]


@pytest.mark.parametrize("odd", [float("nan"), "\ud83d"])
def test_a_value_that_yaml_cannot_hold_is_refused(odd):
    with pytest.raises(UsageError, match="an eval cannot hold"):
        to_yaml({"a": odd})


@pytest.mark.parametrize("name", ["a.yaml", "a.json"])
def test_any_value_can_be_set_added_removed_and_renamed(name):
    rng = random.Random(2)
    for _ in range(600):
        content = {"first": value(rng), "second": value(rng)}
        as_json = json.dumps(content, indent=rng.choice([None, 2, "\t"]))
        written = as_json if name == "a.json" else f"# é😀\n{to_yaml(content)}# end\n"
        data = written.replace("\n", rng.choice(["\n", "\r\n"])).encode()
        holder = wanted = copy.deepcopy(content)
        place = [rng.choice(list(holder))]
        while isinstance(inner := holder[place[-1]], dict | list) and inner and rng.random() < 0.8:
            holder = inner
            place.append(rng.choice(list(inner if isinstance(inner, dict) else range(len(inner)))))
        action, new = rng.choice(["set", "add", "remove", "rename"]), value(rng, 2)
        if action == "remove":
            del holder[place[-1]]
            data = remove(data, place)
        elif action == "rename" and isinstance(holder, dict):
            key = text(rng) + "new"
            holder[key] = holder.pop(place[-1])
            data = rename_key(data, place, key)
        else:
            if action == "add" and isinstance(holder, list):
                holder.append(None)
                place[-1] = len(holder) - 1
            elif action == "add":
                place[-1] = "added"
            holder[place[-1]] = new
            data = set_value(data, place, new)
        assert read(data, name) == wanted
        assert name == "a.json" or (data.startswith("# é😀".encode()) and b"# end" in data)


FILE = """\
# Why this matters 😀
step:   'route'   # the old name
steps:
    fetch:  # from the API
        output: {id: 7, tags: [a, b]}  # trimmed

code: |  # a body
    const a = 1;
  
    return a;

draft: true
expect:
- present: true
"""  # noqa: W293


@pytest.mark.parametrize(("mark", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
@pytest.mark.parametrize(
    ("edit", "arguments", "before", "after"),
    [
        (set_value, (["step"], "pick"), "'route'", "'pick'"),
        (set_value, (["steps", "fetch", "output", "id"], "007"), "id: 7", 'id: "007"'),
        (set_value, (["steps", "fetch", "output", "n"], 1), "b]}", "b], n: 1}"),
        (set_value, (["steps"], {"fetch": {"output": 1}}), "{id: 7, tags: [a, b]}", "1"),
        (set_value, (["code"], "const a = 2;\n\nreturn a;\n"), "a = 1", "a = 2"),
        (set_value, (["expect", 1], {"min": 1}), "present: true\n", "present: true\n- min: 1\n"),
        (remove, (["draft"],), "draft: true\n", ""),
        (remove, (["steps", "fetch", "output", "tags", 0],), "[a, b]", "[b]"),
        (rename_key, (["steps", "fetch"], "get"), "fetch:", "get:"),
    ],
)
def test_every_other_byte_stays(edit, arguments, before, after, mark, newline):
    def saved(content):
        return (mark + content.replace("\n", newline)).encode()

    assert edit(saved(FILE), *arguments) == saved(FILE.replace(before, after))


def test_json_keeps_its_layout():
    data = b'{\n\t"a": [1,2],\n\t"code": "x"\n}'
    assert set_value(data, ["code"], "y\nz") == data.replace(b'"x"', b'"y\\nz"')
    assert set_value(data, ["b"], 1) == data.replace(b'"x"', b'"x",\n\t"b": 1')
    assert remove(data, ["code"]) == b'{\n\t"a": [1,2]\n}'


@pytest.mark.parametrize("place", [["a", "x"], ["b", "x"]])
def test_an_edit_that_an_alias_would_spread_is_refused(place):
    with pytest.raises(CannotEdit, match="alias"):
        set_value(b"a: &shared {x: 1}\nb: *shared\n", place, 2)


def test_old_mac_line_ends_are_named():
    with pytest.raises(CannotEdit, match="end in CR alone"):
        set_value(b"a:\r  b: 1\r", ["a", "c"], 2)


def test_a_rename_never_replaces_another_key():
    with pytest.raises(CannotEdit, match="`b` is there already"):
        rename_key(b"a: 1\nb: 2\n", ["a"], "b")


def test_edits_keep_a_files_mode(tmp_path):
    for name in ("run.sh", "old"):
        (tmp_path / name).touch(0o700)
    edits.apply(tmp_path, {"run.sh": b"new", "old": None, "deep/new": b"made"})
    assert (tmp_path / "run.sh").stat().st_mode & 0o777 == 0o700
    files = {p.name: p.read_bytes() for p in tmp_path.glob("[!.]*/*")}
    files |= {p.name: p.read_bytes() for p in tmp_path.iterdir() if p.is_file()}
    assert files == {"run.sh": b"new", "new": b"made"}


@pytest.mark.parametrize("path", ["../out", "link/out", ".git/config"])
def test_edits_stay_inside_the_root(tmp_path, path):
    (root := tmp_path / "root").mkdir()
    (root / "link").symlink_to(tmp_path)
    with pytest.raises(UsageError):
        edits.apply(root, {"fine": b"", path: b""})
    assert sorted(p.name for p in (*tmp_path.iterdir(), *root.iterdir())) == ["link", "root"]
