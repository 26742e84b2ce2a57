import pytest

from tests.own_code_selection.helpers import (
    because,
    command,
    dependencies,
    javascript,
    project,
    python,
)

PYTHON = dict.fromkeys(
    [
        *("app/__init__.py", "app/a.py", "app/sub/__init__.py", "app/sub/b.py", "app/unused.py"),
        *("space/c.py", "src/lib.py", "vendor/elsewhere.py", "tools/json.py", "README.md"),
    ],
    "",
)
SUB = ["app/sub/__init__.py", "app/sub/b.py"]


@pytest.mark.parametrize(
    ("source", "imported"),
    [
        ("import json, openai", []),
        ("import app.a", ["app/a.py"]),
        ("from app import a, a_function", ["app/a.py"]),
        ("from . import a", ["app/a.py"]),
        ("from .sub.b import x", SUB),
        ("from .sub import *", SUB),
        ("def f():\n try:\n  pass\n except E:\n  import app.sub.b", SUB),
        ("from space import c", ["space/c.py"]),
        ("import lib", ["src/lib.py"]),
        ("sys.path.append('vendor')\nimport elsewhere", ["vendor/elsewhere.py"]),
        ("importlib.import_module('app.a')", ["app/a.py"]),
        ("importlib.import_module('.a', __package__)", ["app/a.py"]),
        ("importlib.import_module('..a', package='app.sub')", ["app/a.py"]),
        ("from importlib import import_module as load\nload('app.a')", ["app/a.py"]),
        ("# import app.a\n'import_module(x)'\nsession.exec(query)", []),
    ],
)
def test_python_imports_are_followed(repo, source, imported):
    found = dependencies(repo, python(), PYTHON | {"app/main.py": source})
    assert found == {"app/main.py", "app/__init__.py", *imported}


@pytest.mark.parametrize(
    "source",
    [
        "importlib.import_module(name)",
        "__import__(f'app.{name}')",
        "map(importlib.import_module, names)",
        "util.spec_from_file_location('a', path)",
        "exec(text)",
        "def broken(:",
    ],
)
def test_a_python_import_in_doubt_stands_for_every_python_file(repo, source):
    files = PYTHON | {"app/main.py": source}
    assert dependencies(repo, python(), files) == files.keys() - {"README.md"}


def test_imports_are_followed_through_other_files_and_cycles(repo):
    chain = {"app/main.py": "from .sub import b", "app/sub/b.py": "from .. import a, main"}
    found = dependencies(repo, python(), PYTHON | chain)
    assert found == {"app/main.py", "app/__init__.py", "app/a.py", *SUB}


@pytest.mark.parametrize("call", ["main:run", "main.py:run", "bot/main.py:Bot.run"])
def test_a_module_is_found_from_cwd(repo, call):
    files = {"bot/main.py": "import near", "bot/near.py": "", "other/near.py": ""}
    assert dependencies(repo, python(call=call, cwd="bot"), files) == {"bot/main.py", "bot/near.py"}


def test_a_new_import_names_the_importer_alone(repo):
    repo.commit(project(python(), PYTHON | {"app/main.py": ""}))
    assert because(repo.write({"app/main.py": "import app.a"})) == ["app/main.py"]


def test_an_imported_file_that_comes_or_goes_is_named(repo):
    repo.commit(project(python(), PYTHON | {"app/main.py": "import app.a, app.new"}))
    repo.write({"app/a.py": None, "app/new.py": "", "app/other.py": ""})
    assert because(repo) == ["app/a.py", "app/new.py"]


JAVASCRIPT = dict.fromkeys(
    ["src/a.ts", "src/b.js", "src/lib/index.tsx", "shared/c.mts", "src/util.ts", "README.md"], ""
) | {"src/data.json": "{}"}


@pytest.mark.parametrize(
    ("source", "imported"),
    [
        ("import OpenAI from 'openai'; import 'node:fs'; import 'util'; import '@scope/x'", []),
        ("import {a} from './a'", ["src/a.ts"]),
        ("import a from './a.js'", ["src/a.ts"]),
        ("import './b.js'", ["src/b.js"]),
        ("export * from './lib'", ["src/lib/index.tsx"]),
        ("export {c} from '../shared/c.mjs'", ["shared/c.mts"]),
        ("const f = async (x: number) => await import(/* lazy */ `./b`)", ["src/b.js"]),
        ("const data = require('./data')", ["src/data.json"]),
        ("import data from './data.json' with {type: 'json'}", ["src/data.json"]),
        ("new Worker(new URL('./b.js', import.meta.url))", ["src/b.js"]),
        ("new URL('..', import.meta.url); new URL('./b.js', site)", []),
        ("import b = require('./b')", ["src/b.js"]),
        ("import text from '../README.md?raw'", ["README.md"]),
        ("const require = createRequire(import.meta.url); if (require.main) {}", []),
        ("// import './a'\nconst s = \"require('./b')\"", []),
    ],
)
def test_javascript_imports_are_followed(repo, source, imported):
    found = dependencies(repo, javascript(), JAVASCRIPT | {"src/main.ts": source})
    assert found == {"src/main.ts", *imported}


@pytest.mark.parametrize(
    ("source", "more"),
    [
        ("require(name)", {}),
        ("import(`./${name}.js`)", {}),
        ("import '@/a'", {}),
        ("import '#a'", {}),
        ("import 'shared/c'", {}),
        ("import './built/x.js'", {}),
        ("const load = createRequire(import.meta.url)", {}),
        ("function broken( {", {}),
        ("import '@acme/x'", {"tsconfig.json": '{/**/"compilerOptions":{"paths":{"@acme/*":[]}}}'}),
        ("import 'ours'", {"packages/p/package.json": {"name": "ours"}}),
    ],
)
def test_a_javascript_import_in_doubt_stands_for_every_javascript_file(repo, source, more):
    files = JAVASCRIPT | {"src/main.ts": source} | more
    assert dependencies(repo, javascript(), files) == files.keys() - {"README.md"}


def test_a_declared_package_is_not_taken_for_a_file_of_its_name(repo):
    files = {"src/main.ts": "import 'openai'", "package.json": {"dependencies": {"openai": "^5"}}}
    assert dependencies(repo, javascript(), files | {"src/openai.ts": ""}) == files.keys()


COMMANDS = {
    "bin/go.py": "import helper",
    "bin/helper.py": "",
    "bin/run.sh": '# not notes.txt\npython "$(dirname "$0")/go.py"',
    "bin/tool": "#!/usr/bin/env python3\nimport helper",
    "pkg/__main__.py": "from . import core",
    "pkg/core.py": "",
    "web/index.js": "require('./view')",
    "web/view.js": "",
    "my data.json": "{}",
    "notes.txt": "",
    "Makefile": "go:\n\t@python bin/go.py",
}
GO = ["bin/go.py", "bin/helper.py"]


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("jq . | cat", COMMANDS),
        ("pytest -q", [name for name in COMMANDS if name.endswith(".py")]),
        ("python bin/go.py --notes=notes.txt|cat", [*GO, "notes.txt"]),
        ("cat 'my data.json' <notes.txt", ["my data.json", "notes.txt"]),
        ("cat *.txt", ["notes.txt"]),
        ("cd bin && python go.py", GO),
        ("sh -c 'python ./bin/go.py'", GO),
        ("./bin/run.sh", ["bin/run.sh", *GO]),
        ("bin/tool", ["bin/tool", "bin/helper.py"]),
        ("make go", ["Makefile", *GO]),
        ("python -m pkg", ["pkg/__main__.py", "pkg/core.py"]),
        ("python -m pkg.core", ["pkg/core.py"]),
        ("python -c 'import pkg.core'", ["pkg/core.py"]),
        ("node web/index", ["web/index.js", "web/view.js"]),
        ("node -e \"require('./web/view')\"", ["web/view.js"]),
        ("cat notes.txt 'unclosed", ["notes.txt"]),
    ],
)
def test_a_command_depends_on_the_files_that_it_names(repo, line, named):
    assert dependencies(repo, command(line), COMMANDS) == set(named)


def test_a_package_script_is_read_like_the_line(repo):
    files = COMMANDS | {"web/package.json": {"scripts": {"start": "node index.js"}}}
    found = dependencies(repo, command("npm start", cwd="web"), files)
    assert found == {"web/package.json", "web/index.js", "web/view.js"}


@pytest.mark.parametrize(
    ("manifest", "text", "started"),
    [
        ("pyproject.toml", "[project.scripts]\nbot = 'pkg.core:main'", ["pkg/core.py"]),
        ("pyproject.toml", "[tool.poetry.scripts]\nbot = 'pkg.core:main'", ["pkg/core.py"]),
        ("web/package.json", {"name": "@shop/bot", "bin": "view.js"}, ["web/view.js"]),
    ],
)
def test_a_program_that_the_repository_installs_is_followed(repo, manifest, text, started):
    found = dependencies(repo, command("bot notes.txt"), COMMANDS | {manifest: text})
    assert found == {manifest, "notes.txt", *started}


def test_a_script_in_another_language_stands_for_every_file_of_it(repo):
    files = {"bot.rb": "require_relative 'lib/prompt'", "lib/prompt.rb": ""}
    assert dependencies(repo, command("ruby bot.rb"), COMMANDS | files) == files.keys()


def test_a_call_that_leads_to_no_file_depends_on_every_file(repo):
    assert dependencies(repo, python(call="installed.name:run"), COMMANDS) == COMMANDS.keys()


def test_a_step_depends_on_the_files_that_its_variables_name(repo):
    env = {"PROMPT": "notes.txt", "NODE_OPTIONS": "--import=./web/index.js", "PYTHONPATH": "pkg"}
    found = dependencies(repo, python(call="bin/go.py:run", env=env), COMMANDS)
    assert found == {*GO, "notes.txt", "web/index.js", "web/view.js"}
