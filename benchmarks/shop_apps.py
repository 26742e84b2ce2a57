"""A shop in Python and in JavaScript, and changes that try to slip past a footprint.

Each eval calls one function of the shop. A change names the evals that it has to select.
"""

from dataclasses import dataclass

from tests.support.repos import settings

PYTHON = {
    "app.py": """
        import asyncio
        import json
        import os
        import sqlite3
        import threading
        from pathlib import Path

        import helpers

        HERE = Path(__file__).resolve().parent
        LIMIT = 100
        RATE = helpers.rate()

        def loud(function):
            def wrapper():
                return function().upper()
            return wrapper

        def route(amount=900):
            # Large ones are looked at.
            if amount > LIMIT:
                return "review"
            else:
                return "pay"

        @loud
        def greet():
            return (HERE / "prompts/greet.txt").read_text().strip()

        def policies():
            return sorted(os.listdir("policies"))

        def banner():
            return "sale" if os.path.exists("sale.txt") else "none"

        def taxed():
            return RATE

        def stock():
            return sqlite3.connect("stock.db").execute("pragma user_version").fetchone()[0]

        def threaded():
            found = []
            thread = threading.Thread(target=lambda: found.append(helpers.in_thread()))
            thread.start()
            thread.join()
            return found

        async def waiting():
            await asyncio.sleep(0)
            return "waited"

        def late():
            import extras
            return extras.NAME

        def unused():
            return json.dumps("unused")

        def run(name):
            return globals()[name]()
    """,
    "helpers.py": """
        def rate():
            return 19

        def in_thread():
            return "threaded"
    """,
    "extras.py": "NAME = 'extra'\n",
    "stock.db": b"",
}
JAVASCRIPT = {
    "app.mjs": """
        import { existsSync, readdirSync } from "node:fs";
        import { readFile } from "node:fs/promises";
        import helpers from "./helpers.cjs";

        const LIMIT = 100;
        const RATE = helpers.rate();

        function route(amount = 900) {
          // Large ones are looked at.
          if (amount > LIMIT) {
            return "review";
          } else {
            return "pay";
          }
        }

        async function greet() {
          return (await readFile(new URL("prompts/greet.txt", import.meta.url), "utf8")).trim();
        }

        function policies() {
          return readdirSync("policies");
        }

        function banner() {
          return existsSync("sale.txt") ? "sale" : "none";
        }

        function taxed() {
          return [RATE, helpers.currency()];
        }

        async function late() {
          return (await import("./extras.mjs")).NAME;
        }

        function unused() {
          return "unused";
        }

        export function run({ name }) {
          return { route, greet, policies, banner, taxed, late }[name]();
        }
    """,
    "helpers.cjs": """
        exports.rate = () => {
          return 19;
        };
        exports.currency = () => {
          return require("./shop.json").currency;
        };
    """,
    "extras.mjs": "export const NAME = 'extra';\n",
    "shop.json": {"currency": "EUR"},
}
_SHARED = {"README.md": "A shop.\n", "prompts/greet.txt": "Hello\n", "policies/returns.md": "30\n"}
_ALIKE = {"route": "review", "policies": ["returns.md"], "banner": "none", "late": "extra"}
OUTPUTS = {
    "python": _ALIKE
    | {"greet": "HELLO", "taxed": 19, "stock": 0, "threaded": ["threaded"], "waiting": "waited"},
    "javascript": _ALIKE | {"greet": "Hello", "taxed": [19, "EUR"]},
}
ALL = "all"


def shop(language, sandbox=None, **step):
    call, files = ("app:run", PYTHON) if language == "python" else ("app.mjs#run", JAVASCRIPT)
    step = {"kind": language, "call": call, "with": "{{ inputs }}"} | step
    evals = {
        f"evals/shop/{name}.yaml": {
            "step": "s",
            "inputs": {"name": name},
            "expect": [{"equals": output}],
        }
        for name, output in OUTPUTS[language].items()
    }
    own = {"workflows/shop.yaml": {"steps": {"s": step}}, "evalbot.yaml": settings(**sandbox or {})}
    return _SHARED | files | evals | own


@dataclass(frozen=True)
class Change:
    selects: str
    file: str
    # Without `old`, `new` is the whole file, and None deletes it.
    old: str | None
    new: object

    def apply(self, repo):
        if self.old is None:
            repo.write({self.file: self.new})
        elif self.old in repo.read(self.file):
            repo.replace(self.file, self.old, self.new)


def _database(version):
    import sqlite3

    database = sqlite3.connect(":memory:")
    database.execute(f"pragma user_version = {version}")
    return database.serialize()


def _in_both(app):
    return {
        "the README": Change("", "README.md", None, "A fine shop.\n"),
        "a new file that nothing looks for": Change("", "notes/plan.md", None, "Sell.\n"),
        "a comment": Change("", app, "Large ones are looked at.", "Somebody checks these."),
        "quotation marks": Change("", app, '"review"', "'review'"),
        "a function that nothing calls": Change("", app, '"unused"', '"idle"'),
        "a branch that no eval takes": Change("", app, '"pay"', '"refuse"'),
        "a branch that one eval takes": Change("route", app, '"review"', '"pay"'),
        "a condition": Change("route", app, "amount > LIMIT", "amount < LIMIT"),
        "a default argument": Change(ALL, app, "900", "9"),
        "a constant": Change(ALL, app, "LIMIT = 100", "LIMIT = 10000"),
        "a prompt's file": Change("greet", "prompts/greet.txt", None, "Go away\n"),
        "a deleted file": Change("greet", "prompts/greet.txt", None, None),
        "a new file in a listed folder": Change("policies", "policies/new.md", None, "1\n"),
        "an unread file in a listed folder": Change("", "policies/returns.md", None, "14\n"),
        "a file that was looked for": Change("banner", "sale.txt", None, "Sale!\n"),
    }


CHANGES = {
    "python": _in_both("app.py")
    | {
        "layout": Change("", "app.py", "    return RATE", "\n    return (\n        RATE\n    )"),
        "an inserted line": Change(
            "taxed", "app.py", "    return RATE", "    1 / 0\n    return RATE"
        ),
        "a decorator taken off": Change(ALL, "app.py", "@loud\n", ""),
        "a decorator's wrapper": Change("greet", "app.py", ".upper()", ".lower()"),
        "a function that ran at import": Change(ALL, "helpers.py", "19", "7"),
        "a function in a thread": Change("threaded", "helpers.py", '"threaded"', '"lost"'),
        "a line after an await": Change("waiting", "app.py", '"waited"', '"gave up"'),
        "a module imported late": Change("late", "extras.py", "extra", "other"),
        "a module that hides a library": Change(ALL, "sqlite3.py", None, "\n"),
        "a module that nothing imports": Change("", "script.py", None, "print(1)\n"),
        "a function that hides another": Change(ALL, "app.py", "def unused", "def taxed"),
        "a function that hides a builtin": Change(ALL, "app.py", "def unused", "def sorted"),
        "an unreached assignment": Change("route", "app.py", 'return "pay"', "LIMIT = 0"),
        "an unreached yield": Change(ALL, "app.py", 'return "pay"', 'yield "pay"'),
        "an unreached syntax error": Change(ALL, "app.py", 'return "pay"', "await pay"),
        "a database": Change("stock", "stock.db", None, _database(2)),
    },
    "javascript": _in_both("app.mjs")
    | {
        "layout": Change(
            "",
            "app.mjs",
            '  return readdirSync("policies");',
            '\n  return readdirSync(\n"policies",\n)',
        ),
        "a function that ran at import": Change(ALL, "helpers.cjs", "19", "7"),
        "a module imported late": Change("late", "extras.mjs", "extra", "other"),
        "required JSON": Change(ALL, "shop.json", None, {"currency": "USD"}),
        "a new package.json": Change(ALL, "package.json", None, "{"),
        "an unreached var": Change("route", "app.mjs", 'return "pay"', "var LIMIT = 0"),
        "an unreached syntax error": Change(ALL, "app.mjs", 'return "pay"', "await pay()"),
        "a name declared twice": Change(ALL, "app.mjs", 'return "pay"', "let a; const a = 1"),
    },
}
