"""What a step can name, and what becomes of its arguments and its result."""

import os
import subprocess

import pytest

from tests.support.apps import given

NOON = "2026-03-01T12:00:00Z"


def test_every_kind_of_python_function_and_result(local):
    source = """
        import asyncio, dataclasses, datetime, enum
        from pydantic import BaseModel

        class Ticket(BaseModel):
            opened: datetime.date

        @dataclasses.dataclass
        class Route:
            ticket: Ticket
            level: enum.Enum

        async def later():
            await asyncio.sleep(0)
            return 1

        async def stream():
            yield await later()
            yield 2

        def run(kind, ticket: Ticket | None = None):
            if kind == "models":
                return Route(ticket, enum.Enum("Level", {"HIGH": "high"}).HIGH)
            return {"async": later, "stream": stream}.get(kind, lambda: (n for n in "ab"))()
    """
    ticket = {"opened": "2026-01-02"}
    evals = [*given("kind", "async", "stream", "generator")]
    evals.append({"inputs": {"kind": "models", "ticket": ticket}})
    expected = [1, [1, 2], ["a", "b"], {"ticket": ticket, "level": "high"}]
    assert local.python(source).outputs(*evals) == expected


@pytest.mark.parametrize(
    ("call", "cwd"),
    [
        ("shop.main:run", None),
        ("src/shop/main.py:run", None),
        ("shop.main:Desk.run", None),
        ("scripts/odd-name.py:run", None),
        ("scripts/json.py:run", None),
        ("odd-name:run", "scripts"),
    ],
)
def test_python_targets(local, call, cwd):
    script = "from neighbour import NAME\ndef run(): return NAME"
    files = {
        "src/shop/__init__.py": "NAME = 'found'",
        "src/shop/main.py": "from . import NAME\ndef run(): return NAME\nclass Desk: run = run",
        "scripts/neighbour.py": "NAME = 'found'",
        call.partition(":")[0] if "json" in call else "scripts/odd-name.py": script,
    }
    local.repo.write(files)
    assert local.step(kind="python", call=call, cwd=cwd).output() == "found"


def test_a_script_beside_an_init_file_finds_its_neighbours(local):
    files = {
        "python-backend/__init__.py": "",
        "python-backend/airline/__init__.py": "NAME = 'found'",
        "python-backend/colorsys.py": "raise SystemExit('hides the library')",
        "python-backend/entry.py": "import airline, colorsys\ndef run(): return airline.NAME",
    }
    local.repo.write(files)
    assert local.step(kind="python", call="python-backend/entry.py:run").output() == "found"


@pytest.mark.parametrize("packages", [[], ["src/bots", "src/bots/sales"]])
@pytest.mark.parametrize(
    "source",
    [
        "from ...common import NAME\ndef two(): return NAME",
        "def two():\n from .helper import NAME\n return NAME",
        "import src.bots.sales.state as a\nfrom . import state as b\n"
        "def two(): return a is b and 'found'",
    ],
)
def test_a_file_is_imported_as_part_of_the_package_that_its_imports_need(local, packages, source):
    files = {
        "src/common.py": "NAME = 'found'",
        "src/bots/sales/app.py": source,
        "src/bots/sales/helper.py": "from ...common import NAME",
        "src/bots/sales/state.py": "",
    }
    local.repo.write(files | {f"{package}/__init__.py": "" for package in packages})
    assert local.step(kind="python", call="src/bots/sales/app.py:two").output() == "found"


@pytest.mark.parametrize(
    ("call", "source", "expected"),
    [
        ("a.mjs#run", "export const run = async ({n}) => n + 1", 2),
        ("a.mjs", "export default function* ({n}) { yield n; yield 2 }", [1, 2]),
        ("a.mjs#run", "export async function* run({n}) { yield await n }", [1]),
        ("a.cjs#desk.run", "module.exports = {desk: {k: 5, run({n}) { return n + this.k }}}", 6),
        ("a.js", "module.exports = ({n}) => new Date(n)", "1970-01-01T00:00:00.001Z"),
        ("a.js", "exports.__esModule = true; exports.default = () => {}", None),
    ],
)
def test_javascript_targets(local, call, source, expected):
    local.repo.write({call.partition("#")[0]: source})
    assert local.step(kind="javascript", call=call).output(inputs={"n": 1}) == expected


def test_typescript_without_a_loader_depends_on_node(local):
    if subprocess.check_output(["node", "-p", "!process.features.typescript"]) == b"true\n":
        local.repo.write({"a.ts": "export const run = () => 2"})
        assert "a newer Node" in local.step(kind="javascript", call="a.ts#run").ends("error")
    else:
        local.repo.write({"a.ts": "export const run = ({ n }: { n: number }): number => n + 1"})
        assert local.step(kind="javascript", call="a.ts#run").output(inputs={"n": 1}) == 2


def test_typescript_goes_through_the_apps_own_loader(local):
    """This stands in for tsx, and registers itself on import as that does."""
    hooks = """
        import { readFileSync } from "node:fs";
        export function load(url, context, next) {
          if (!url.endsWith(".ts")) return next(url, context);
          const source = readFileSync(new URL(url), "utf8").replace("enum Unit {}", "");
          return { format: "module", source, shortCircuit: true };
        }
    """
    register = 'import m from "node:module"; m.register("./hooks.mjs", import.meta.url);'
    local.repo.write({"a.ts": "enum Unit {}\nexport const run = () => 7;"})
    assert "install tsx" in local.step(kind="javascript", call="a.ts#run").ends("error")
    installed = {"package.json": {"exports": "./loader.mjs"}, "loader.mjs": register}
    installed["hooks.mjs"] = hooks
    local.repo.write({f"node_modules/tsx/{name}": text for name, text in installed.items()})
    local.repo.write({".gitignore": "node_modules"})
    assert local.output() == 7


def test_a_command_reads_json_and_gives_text_and_data(app):
    app.repo.write({"tools/echo.sh": '#!/bin/sh\necho "$GREETING" >&2\ncat\n'})
    (app.repo.root / "tools/echo.sh").chmod(0o755)
    (app.repo.root / "tools/link").symlink_to("echo.sh")
    app.command(
        'test "$GREETING" = "hi é" && ./link', cwd="tools", env={"GREETING": "hi {{ inputs.q }}"}
    )
    expected = {"text": '{"q": "é"}', "data": {"q": "é"}, "exit_code": 0}
    assert app.output(inputs={"q": "é"}) == expected
    app.repo.commit()
    assert app.results({"inputs": {"q": "é"}}, flags=["--ref", "HEAD"])[0]["output"] == expected


def test_a_command_that_exits_badly_fails_with_the_end_of_its_stderr(app):
    reason = app.command("seq 5000 >&2; echo no such order >&2; exit 3").ends("failed")
    assert reason.startswith("the command exited with status 3")
    assert reason.endswith("5000\nno such order")


@pytest.mark.parametrize("language", ["python", "javascript", "command"])
def test_the_clock_is_held_and_random_numbers_are_seeded(app, language):
    python = """
        import datetime, logging, random, time
        LOADED = time.time()
        def run():
            logging.basicConfig(format="%(asctime)s"); logging.error("")
            return [LOADED, datetime.datetime.now().timestamp(), random.random()]
    """
    javascript = """
        const loaded = Date.now() / 1000;
        export const run = () => [loaded, new Date() / 1000, Math.random()];
    """
    app.javascript(javascript) if language == "javascript" else app.python(python)
    if language == "command":
        app.command('python3 -c "import app; print(app.run())"')
    outputs = app.outputs({"now": NOON}, {"now": "2026-03-01T12:00:01Z"}, {"now": NOON})
    first, second, third = (o["data"] if language == "command" else o for o in outputs)
    assert (first[:2], second[:2]) == ([1772366400] * 2, [1772366401] * 2)
    assert first == third


def test_each_side_of_a_check_has_its_own_files(app):
    app.repo.write({"limit.txt": "10"})
    app.python("def run(): return open('limit.txt').read()").write({"expect": [{"equals": "10"}]})
    app.repo.commit()
    result = app.repo.write({"limit.txt": "20"}).check(env=app.env).only
    assert (result["verdict"], result["output"]) == ("regression", "20")


def test_only_the_apps_files_are_copied(app):
    app.repo.write({".gitignore": ".env", ".env": "KEY=1", "data/a.txt": ""})
    listing = app.command("find . -type f | sort").output()["text"].split()
    assert listing == ["./.gitignore", "./data/a.txt", "./workflows/w.yaml"]


@pytest.mark.parametrize("mode", ["auto", "docker"])
def test_without_docker_own_code_names_the_local_sandbox(local, tmp_path, mode):
    local.settings["sandbox"]["mode"] = mode
    local.env["DOCKER_HOST"] = f"unix://{tmp_path}/none.sock"
    assert "`--sandbox local`" in local.command("echo hi").ends("error")
    assert local.results({}, flags=["--sandbox", "local"])[0]["output"]["text"] == "hi"


def test_locally_it_is_the_python_on_the_path(local, tmp_path):
    subprocess.run(["python3", "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    [packages] = (tmp_path / "env").glob("lib/*/site-packages")
    (packages / "only_here.py").write_text("NAME = 'installed'")
    local.env["PATH"] = f"{tmp_path}/env/bin:{os.environ['PATH']}"
    assert (
        local.python("import only_here\ndef run(): return only_here.NAME").output() == "installed"
    )


def test_a_javascript_result_is_read_whole_or_the_step_fails(local):
    source = "export const run = ({id}) => id ? {id} : {card: Promise.resolve('4111')}"
    assert local.javascript(source).output(inputs={"id": 2**63 + 1}) == {"id": 2**63 + 1}
    assert "`card` is a promise: await it" in local.ends("failed")


def test_a_python_result_is_read_whole_or_the_step_fails(local):
    source = """
        import typing, uuid, pydantic
        class Score(pydantic.BaseModel):
            value: typing.Any
        def run(value): return {uuid.UUID(int=1): Score(value=[None, float(value)])}
    """
    expected = {"00000000-0000-0000-0000-000000000001": {"value": [None, 0.5]}}
    assert local.python(source).output(inputs={"value": "0.5"}) == expected
    assert "the result is not JSON" in local.ends("failed", inputs={"value": "nan"})


def test_an_adapter_beside_the_workflow_imports_the_app_in_its_folder(local):
    files = {"backend/w.py": "N = 7", "workflows/w_adapter.py": "import w\ndef run(): return w.N"}
    local.repo.write(files)
    assert local.step(kind="python", call="workflows/w_adapter.py:run", cwd="backend").output() == 7
