import pytest
import yaml

from evalbot.loading.loader import Loader
from evalbot.repo.repository import Repository
from evalbot.templates import render_value


def started(repo, call, files):
    """The arguments that the first eval passes, after `lint` has found nothing."""
    ran = repo.write(files).evalbot("init", "--call", call)
    assert ran.code == 0, ran.text
    linted = repo.evalbot("lint", "--json")
    assert (linted.code, linted.json["warnings"], linted.only["fit"]) == (0, [], "current")
    with Repository(repo.root) as repository:
        project = Loader().load(repository.working_tree())
    [checked] = project.evals.values()
    step = project.workflows[checked.workflow].steps[checked.spec.step]
    return render_value(step.arguments, {"trigger": checked.spec.trigger})


TYPED = """
raise SystemExit("never imported")
class Tone(str, Enum):
    DRY = "dry"
class Ticket(BaseModel):
    id: int
    note: str = ""
async def run(text, items: list[int], ticket: "Ticket", tone: Tone, mode: Literal["a", "b"],
              ratio: None | float, *rest, code="1e3", word="{{ no }}", limit=3,
              at=now(), **more): ...
"""
BOT = (
    "class Bot:\n def ask(self, q: bool): ...\n @classmethod\n def new(cls, n=2): ...\nbot = Bot()"
)


@pytest.mark.parametrize(
    ("call", "files", "arguments"),
    [
        (
            "app:run",
            {"src/app.py": TYPED},
            {"text": "example text", "items": [1], "ticket": {"id": 1}, "tone": "dry", "mode": "a"}
            | {"ratio": 1.5, "code": "1e3", "word": "{{ no }}", "limit": 3},
        ),
        ("my app/a.py:run", {"my app/a.py": "def run(): ..."}, None),
        ("a:bot.ask", {"a.py": BOT}, {"q": True}),
        ("a:Bot.new", {"a.py": BOT}, {"n": 2}),
        ("p:go", {"p/__init__.py": "from .a import f as go", "p/a.py": "def f(n=1): 0"}, {"n": 1}),
        ("a:graph.invoke", {"a.py": "graph = build()"}, None),
        ("a.js#f", {"a.js": "export function f({a, n = 2, ...r}) {}"}, {"a": "example a", "n": 2}),
        ("a.mjs", {"a.mjs": "export default async text => text.trim()"}, "example text"),
        ("a.js#f", {"a.js": "export const f = (o, n = 1) => o.q.trim()"}, {"q": "example q"}),
        ("a.cjs#f", {"a.cjs": "function f(n = 4) {}\nmodule.exports = {f}"}, 4),
        ("a.cjs#f", {"a.cjs": "exports.f = function ({'a-b': x}) {}"}, {"a-b": "example a-b"}),
        ("a.js#bot.ask", {"a.js": "export const bot = {ask({n = 1}) {}}"}, {"n": 1}),
        (
            "a.ts#f",
            {
                "a.ts": "export {g as f} from './b.js'",
                "b.ts": """
                    type Tone = 'dry' | 'warm'
                    interface In {n: number; tags: Array<string>; tone: Tone; on?: boolean}
                    export async function g(input: In): Promise<string> {}
                """,
            },
            {"n": 1, "tags": ["example tags"], "tone": "dry"},
        ),
        ("a.ts#f", {"a.ts": "export const f = ({n}: {n: number[]}) => n"}, {"n": [1]}),
    ],
)
def test_the_first_eval_passes_a_sample_for_each_parameter(repo, call, files, arguments):
    assert started(repo, call, files) == arguments
    assert (repo.root / ".github/workflows/evalbot.yml").exists()


@pytest.mark.parametrize(
    ("call", "files", "command"),
    [
        ("a:f", {"requirements.txt": "-r base.txt", "base.txt": ""}, "-r requirements.txt"),
        ("a:f", {"pyproject.toml": "[project]\ndependencies = []"}, "-r pyproject.toml"),
        ("a:f", {"pyproject.toml": "[project]", "uv.lock": ""}, "--no-install-local"),
        ("a:f", {"pyproject.toml": "[project]", "poetry.lock": ""}, "--no-directory --only main"),
        ("a:f", {"pyproject.toml": "[project]", "pdm.lock": ""}, "pdm sync --prod --no-self"),
        ("a:f", {"Pipfile": "", "Pipfile.lock": "{}"}, "pipenv sync"),
        (
            "b/a.py:f",
            {"b/requirements.txt": ""},
            "cd b && /opt/installers/bin/uv pip install -r requirements.txt",
        ),
        ("a:f", {"pylock.toml": ""}, "-r pylock.toml"),
        ("a:f", {".python-version": "3.12\n"}, 'uv venv --seed "$PWD/.venv"'),
        ("a:f", {"requirements.txt": "", ".python-version": "3.12.1"}, "-r requirements.txt"),
        ("a.js#f", {"package.json": "{}", "yarn.lock": ""}, "yarn@1 install --frozen-lockfile"),
        ("a.js#f", {"package.json": "{}", "yarn.lock": "__metadata:"}, "install --immutable"),
        ("a.js#f", {"package.json": "{}"}, "npm install"),
        ("a.js#f", {"package.json": "{}", "package-lock.json": "{}"}, "npm ci"),
    ],
)
def test_the_settings_install_the_apps_dependencies(repo, call, files, command):
    code = dict.fromkeys(["a.py", "b/a.py"], "def f(): ...") | {"a.js": "export function f() {}"}
    started(repo, call, files | code)
    settings = yaml.safe_load(repo.read("evalbot.yaml"))
    assert settings["sandbox"]["setup"][-1].endswith(command)
    assert settings["sandbox"]["setup_files"] == list(files)
    assert "models" not in settings


UV_LOCK = """
[[package]]
name = "bot"
source = { editable = "apps/bot" }
[[package]]
name = "core"
source = { editable = "libs/core" }
"""


def test_a_member_of_a_uv_workspace_gets_the_lock_and_its_neighbours(repo):
    top = {"pyproject.toml": "", "uv.lock": UV_LOCK}
    members = {"apps/bot/pyproject.toml": "[project]", "libs/core/src/core.py": ""}
    others = {"requirements.txt": "", ".python-version": "my-env", "apps/bot/a.py": "def f(): ..."}
    started(repo, "apps/bot/a.py:f", top | members | others)
    assert yaml.safe_load(repo.read("evalbot.yaml"))["sandbox"]["setup_files"] == list(top)
    step = yaml.safe_load(repo.read("workflows/f.yaml"))["steps"]["f"]
    assert (step["cwd"], step["env"]) == ("apps/bot", {"PYTHONPATH": "../../libs/core/src"})


@pytest.mark.parametrize(
    "top",
    [
        {"package.json": {"workspaces": ["apps/*"]}, "package-lock.json": "{}"},
        {"package.json": "{}", "pnpm-lock.yaml": "", "pnpm-workspace.yaml": "packages: [apps/*]"},
    ],
)
def test_a_member_of_a_node_workspace_gets_the_lock(repo, top):
    members = {"apps/bot/package.json": "{}", "apps/web/package.json": "{}"}
    started(repo, "apps/bot/a.js#f", top | members | {"apps/bot/a.js": "export function f() {}"})
    sandbox = yaml.safe_load(repo.read("evalbot.yaml"))["sandbox"]
    assert sandbox["setup_files"] == [*top, *members]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ("bot.agnet:answer", "did you mean `bot.agent`"),
        ("agent.py:answer", "did you mean `bot/agent.py`"),
        ("bot.agent:anser", "did you mean `answer`"),
        ("bot.agent:zzz", "its functions are `answer`"),
        ("bot.agent", "package.module:function"),
        ("bot.agent:answer", "by position only"),
        ("bot.agent:Bot.ask", "needs an instance"),
        ("../x.py:f", "outside the repository"),
        ("a.js#anser", "did you mean `answer`"),
        ("a.js#answer", "several arguments"),
    ],
)
def test_a_target_that_cannot_be_called_is_explained_and_nothing_is_written(repo, call, cause):
    repo.commit(
        {"bot/agent.py": "def answer(q, /): ...\n" + BOT, "a.js": "export function answer(a, b) {}"}
    )
    ran = repo.evalbot("init", "--call", call)
    assert ran.code == 2
    assert cause in ran.text
    assert repo.git("status", "--porcelain") == ""


def test_nothing_is_overwritten_and_a_second_time_adds_nothing(repo):
    own = {
        "evalbot.yml": "concurrency: 2\n",
        "workflows/f.yaml": "steps: {s: {kind: python, code: return 1}}\n",
        "requirements.txt": "",
        "a.py": "def f(): ...",
    }
    ran = repo.write(own).evalbot("init", "--call", "a:f")
    assert "Add to evalbot.yml: sandbox:" in ran.out
    assert {name: repo.read(name) for name in own} == own
    assert repo.evalbot("list", "--json").only["id"] == "f_2/first"
    repo.commit()
    assert repo.evalbot("init", "--call", "a:f").code == 0
    assert repo.git("status", "--porcelain") == ""
