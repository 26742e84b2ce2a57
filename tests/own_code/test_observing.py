"""What a replay's footprint holds."""

import textwrap

import pytest

from evalbot.engine.footprints import Footprints
from tests.support.apps import given
from tests.support.model_server import ModelServer
from tests.support.projects import one_step


@pytest.fixture
def footprints(monkeypatch):
    """Of each replay, in order."""
    seen = []
    monkeypatch.setattr(Footprints, "note", lambda _, __, sample: seen.append(sample.footprint))
    return seen


def test_each_python_replay_has_its_own_lines_and_those_of_the_import(app, footprints):
    app.repo.write({"data/a.txt": "a", "late.py": "import app\nVALUE = app.double(2)\n"})
    source = """
        import os
        def double(n):
            return n * 2
        TWO = double(1)
        def run(x):
            if x:
                import late
                return double(3)
            return [open("data/a.txt").read(), os.listdir("data")]
    """
    app.python(source, call="app.py:run").outputs(*given("x", True, False))
    first, second = footprints
    assert (first.lines, second.lines) == ({"app.py": {3, 6, 7, 8}}, {"app.py": {6, 9}})
    assert second.import_lines == {"app.py": {1, 2, 3, 4, 5}}
    assert first.import_lines == {"app.py": {1, 2, 3, 4, 5}, "late.py": {1, 2}}
    assert ("data/a.txt" in first.opened, "data/a.txt" in second.opened) == (False, True)
    assert "app.py" not in first.opened
    assert (first.listed, second.listed) == (set(), {"data"})
    assert not (first | second).unobserved | (first | second).native


def test_a_forked_process_and_a_crash_leave_their_lines(app, footprints):
    source = """
        import os
        def run():
            if not os.fork():
                os._exit(0)
            os.wait()
            os._exit(1)
            return 1
    """
    app.python(source).ends("failed")
    assert footprints[0].lines == {"app.py": {3, 4, 5, 6}}


def test_javascript_lines_are_kept_apart_from_those_of_the_import(app, footprints):
    source = """
        const PROMPT = "Hi";
        export function run({ x }) {
          if (x) {
            return PROMPT;
          }
          return "no";
        }
    """
    app.javascript(source).outputs(*given("x", True, False))
    assert [each.lines for each in footprints] == [{"app.mjs": {2, 3, 4}}, {"app.mjs": {2, 3, 6}}]
    assert 1 in footprints[0].import_lines["app.mjs"]
    assert not footprints[0].unobserved | footprints[0].opened


def test_lines_that_a_loader_compiled_are_those_of_the_source(local, footprints):
    # It puts two lines in front, as its source map says.
    loader = """
        const mappings = ";;AAAA;AACA;AACA;AACA;AACA;AACA";
        const map = btoa(JSON.stringify({ version: 3, sources: ["app.cts"], names: [], mappings }));
        require.extensions[".cts"] = (module, file) => {
          const code = require("fs").readFileSync(file, "utf8").replace(": number", "");
          const link = "//# source" + "MappingURL=data:application/json;base64,";
          module._compile(`\\n\\n${code}${link}${map}`, file);
        };
        module.exports = require("./app.cts");
    """
    source = "exports.run = ({ x }: number) => {\n  if (x) {\n    return 1;\n  }\n  return 2;\n};\n"
    local.repo.write({"main.cjs": loader, "app.cts": source})
    local.step(kind="javascript", call="main.cjs#run").outputs(*given("x", False))
    assert footprints[0].lines == {"app.cts": {1, 2, 5}}


INLINE = {
    "python": ("x = 1\nif x > 1:\n    x = 2\nelse:\n    x = 3\nreturn x", {1, 2, 5, 6}),
    "javascript": (
        '"use strict"\nlet x = 1\nif (x > 1)\n  x = 2\nelse\n  x = 3\nreturn x',
        {2, 3, 5, 6, 7},
    ),
}


@pytest.mark.parametrize("language", INLINE)
def test_inline_code_has_lines(repo, footprints, language):
    code, lines = INLINE[language]
    assert one_step(repo, {"kind": language, "code": code}, [{"equals": 3}]).run().code == 0
    assert footprints[0].inline_lines == {code: lines}


def test_counting_statements_leaves_javascript_as_it_behaves(repo, footprints):
    code = """
        "use strict"
        const seen = []
        outer: for (let i = 0; i < 3; i++) for (const j of [0, 1])
          if (j) continue outer; else seen.push(i)
        switch (seen.length) { case 3: seen.push("three"); default: seen.push("rest") }
        do seen.push(later()); while (false)
        try { undeclared = 1 } catch { seen.push("strict") }
        function later() { return "hoisted" }
        return seen
    """
    step = {"kind": "javascript", "code": textwrap.dedent(code)}
    ran = one_step(repo, step, [{"present": True}]).run()
    assert ran.only["output"] == [0, 1, 2, "three", "rest", "hoisted", "strict"]
    assert footprints[0].inline_lines


def test_a_request_leaves_its_texts(repo, footprints):
    step = {"kind": "llm", "system": "Be brief.", "prompt": "Say hello"}
    with ModelServer(lambda request: '{"pass": true}') as server:
        one_step(repo, step, [{"judge": "It is polite."}], server=server).run()
    assert {"Be brief.", "Say hello"} <= footprints[0].sent
    assert not any("polite" in text for text in footprints[0].sent)
