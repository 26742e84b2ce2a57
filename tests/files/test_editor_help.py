"""What an editor gets: described keys, and schema files that `init`'s files point to."""

import json
import re
import shutil

import pytest
import yaml
from jsonschema import Draft202012Validator

from evalbot.loading.schemas import json_schemas
from evalbot.values import walk


def pointing(repo):
    """Each file that names a schema, with the schema at that path."""
    found = {}
    for file in repo.root.rglob("*.yaml"):
        if named := re.match(r"# yaml-language-server: \$schema=(\S+)\n", file.read_text()):
            found[file] = json.loads((file.parent / named[1]).read_text())
    return found


@pytest.mark.parametrize(("arguments", "count"), [((), 4), (("--call", "app:answer"), 3)])
def test_what_init_writes_points_to_a_schema_that_it_fits(repo, arguments, count):
    repo.write({"app.py": "def answer(question: str): ..."})
    assert repo.evalbot("init", *arguments).code == 0
    assert len(pointing(repo)) == count
    for file, schema in pointing(repo).items():
        Draft202012Validator(schema).validate(yaml.safe_load(file.read_text()))
    assert ".evalbot" not in repo.git("status", "--porcelain")


def test_any_command_brings_the_schemas_to_a_clone_and_renews_them_after_an_upgrade(repo):
    repo.evalbot("init")
    current = pointing(repo)
    shutil.rmtree(repo.root / ".evalbot")
    assert repo.evalbot("lint").code == 0
    assert pointing(repo) == current

    repo.write({".evalbot/schemas/eval.json": "{}", ".evalbot/schemas/installation": "0.0.1 1"})
    assert repo.evalbot("lint").code == 0
    assert pointing(repo) == current


def test_a_repository_that_names_no_schema_gets_them_only_when_it_asks(repo):
    repo.write({"evalbot.yaml": "concurrency: 2\n"}).evalbot("lint")
    assert not (repo.root / ".evalbot").exists()
    assert repo.evalbot("schema", "--write").code == 0
    assert json.loads(repo.read(".evalbot/schemas/decisions.json")) == json_schemas()["decisions"]


def test_schemas_are_not_written_through_a_link(repo):
    repo.evalbot("init")
    shutil.rmtree(repo.root / ".evalbot/schemas")
    repo.write({"mine/settings.json": "mine"})
    (repo.root / ".evalbot/schemas").symlink_to("../mine")
    assert repo.evalbot("lint").code == 0
    assert repo.evalbot("schema", "--write").code == 2
    assert repo.read("mine/settings.json") == "mine"


def test_every_key_of_every_schema_has_a_description():
    described = {}
    for path, part in walk(json_schemas()):
        if isinstance(part, dict) and path[-2:-1] == ("properties",) and "default" not in path:
            described[path] = part.get("description")
    assert len(described) > 150
    assert [path for path, text in described.items() if not text] == []
