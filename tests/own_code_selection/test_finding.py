"""`init` without arguments. Each app would stop the test if it were imported."""

import textwrap

import pytest
import yaml

from evalbot.templates import render_value

GRAPH = """
    from langgraph.graph import MessagesState, StateGraph
    from .model import llm
    builder = StateGraph(MessagesState)
    builder.add_node("think", lambda state: llm.invoke(state))
    graph = builder.compile()
"""
MODEL = "from langchain_openai import ChatOpenAI\nllm = ChatOpenAI()"
ASKS = """
    from openai import OpenAI
    def get_client():
        return OpenAI()
    def complete(prompt):
        return get_client().chat.completions.create(prompt)
    def answer(question: str):
        return complete(question)
"""


class Started:
    def __init__(self, repo, files, *flags):
        trap = f"open({str(repo.root / 'ran')!r}, 'w')\n"
        sources = {p: trap + textwrap.dedent(t) for p, t in files.items() if p.endswith(".py")}
        repo.commit(files | sources)
        ran = repo.evalbot("init", *flags)
        assert ran.code == 0, ran.text
        linted = repo.evalbot("lint", "--json")
        assert (linted.code, linted.json["warnings"]) == (0, []), linted.text
        assert not (repo.root / "ran").exists()
        self.out = ran.out
        self.workflow = linted.json["evals"][0]["id"].partition("/")[0]
        self.settings = yaml.safe_load(repo.read("evalbot.yaml"))
        if self.workflow != "support":
            [self.step] = yaml.safe_load(repo.read(f"workflows/{self.workflow}.yaml"))[
                "steps"
            ].values()
            trigger = yaml.safe_load(repo.read(f"evals/{self.workflow}/first.yaml"))["trigger"]
            self.sent = render_value(self.step.get("with"), {"trigger": trigger})
            self.path = render_value(self.step.get("path"), {"trigger": trigger})


def test_a_listed_graph_comes_first_and_runs_in_its_folder(repo):
    files = {
        "backend/langgraph.json": {"graphs": {"research": "./src/bot/graph.py:graph"}},
        "backend/pyproject.toml": "[project]\nrequires-python = '>=3.11'",
        "backend/src/bot/graph.py": GRAPH,
        "backend/src/bot/model.py": MODEL,
        "tools/ask.py": ASKS,
        "tests/test_ask.py": ASKS,
    }
    started = Started(repo, files)
    assert started.workflow == "research"
    assert started.step == {
        "kind": "python",
        "call": "backend/src/bot/graph.py:graph",
        "with": {"input": "{{ trigger.message }}"},
        "output": "messages[-1].text",
        "cwd": "backend",
    }
    listed = [line.split()[3] for line in started.out.splitlines() if "init --call" in line]
    assert listed == ["tools/ask.py:answer", "tools/ask.py:complete"]
    assert "models" not in started.settings

    repo.commit()
    assert "tools/ask.py:answer" in repo.evalbot("init").out
    assert repo.git("status", "--porcelain") == ""


AGENTS = """
    from agents import Agent
    from shop.context import Customer
    billing = Agent[Customer](name="Billing")
    faq = Agent[Customer](name="FAQ")
    front = Agent[Customer](name="Front")
    front.handoffs = [billing, faq]
    faq.handoffs.append(front)
"""
STATE = """
    from langgraph.graph import StateGraph
    class State(TypedDict):
        documents: list[str]
        question: str
    def build():
        builder = StateGraph(State)
        return builder.compile()
"""


@pytest.mark.parametrize(
    ("files", "call", "sent"),
    [
        (
            {
                "shop/agents.py": AGENTS,
                "shop/context.py": "class Customer(BaseModel):\n id: int\n seat: str = 'A'",
            },
            "shop/agents.py:front",
            {"input": "example message", "context": {"id": 1}},
        ),
        (
            {"a.py": "import pydantic_ai as ai\nbot = ai.Agent('openai:x', deps_type=int)"},
            "a.py:bot",
            {"input": "example message", "context": 1},
        ),
        (
            {"a.py": STATE + "    app = build()"},
            "a.py:app",
            {"input": {"question": "example question"}},
        ),
        (
            {
                "a.py": "from pydantic_ai import Agent\nbot = Agent()\nsaid = bot.run_sync('Hi')\n"
                "def get_bot(): return bot\ndef greet(): return bot.run_sync('Hi')"
            },
            "a.py:bot",
            {"input": "example message"},
        ),
        ({"a.py": ASKS}, "a.py:answer", {"question": "example question"}),
        (
            {"examples/a.py": GRAPH, "examples/model.py": MODEL, "b.py": ASKS},
            "b.py:answer",
            {"question": "example question"},
        ),
        (
            {"a.py": "def chat(messages: list[dict]):\n post(f'{URL}/chat/completions')"},
            "a.py:chat",
            {"messages": [{"role": "user", "content": "example content"}]},
        ),
        (
            {"a.py": "class Bot:\n def ask(self, q): self.c.converse(q)\nbot = Bot()"},
            "a.py:bot.ask",
            {"q": "example q"},
        ),
        (
            {
                "a.ts": "const go = (p) => generateText({p})\nexport const id = (x) => x\n"
                "export async function reply({text}) { return go(text) }"
            },
            "a.ts#reply",
            {"text": "example text"},
        ),
        (
            {"langgraph.json": {"graphs": {"g": "./a.ts:g"}}, "a.ts": "export const g = make()"},
            "a.ts#g.invoke",
            {"messages": [{"role": "user", "content": "example message"}]},
        ),
    ],
)
def test_the_likeliest_gets_the_step(repo, files, call, sent):
    started = Started(repo, files)
    assert (started.step["call"], started.sent) == (call, sent)


def test_a_graph_that_only_a_function_builds_gets_an_adapter(repo):
    started = Started(repo, {"my-app/rag.py": STATE})
    assert started.step["call"] == "workflows/build_adapter.py:agent"
    assert started.step["env"] == {"PYTHONPATH": "my-app"}
    assert repo.read("workflows/build_adapter.py").endswith(
        "from rag import build\n\nagent = build()\n"
    )


def test_two_builders_of_one_name_get_an_adapter_each_and_only_once(repo):
    Started(repo, {"a.py": STATE, "b.py": STATE})
    for _ in range(2):
        assert repo.evalbot("init", "--call", "b:build").code == 0
    adapters = sorted(repo.root.glob("workflows/*.py"))
    assert [path.name for path in adapters] == ["build_2_adapter.py", "build_adapter.py"]
    assert "from b import build" in adapters[0].read_text()


FASTAPI = {
    "api/requirements.txt": "fastapi",
    "api/app/main.py": """
        import fastapi
        def create_app():
            app = fastapi.FastAPI()
            from . import routes
            app.include_router(routes.router, prefix="/v1")
            return app
    """,
    "api/app/routes.py": """
        from fastapi import APIRouter, Depends
        from app.ask import answer
        from app.schemas import Question, User
        router = APIRouter(prefix="/rooms")
        @router.post("/chat")
        def save(body: Question): ...
        @router.post("/{room}/say")
        def say(room: int, body: Question, lang: str, db: Annotated[Db, Depends()], by: User, n=1):
            return answer(body)
    """,
    "api/app/schemas.py": """
        User = Annotated[Message, Depends(sign_in)]
        class Message(BaseModel):
            role: str
        class Base(BaseModel):
            text: str = Field(..., min_length=1)
        class Question(Base):
            messages: list[Message]
            depth: int = Field(default=2)
    """,
    "api/app/ask.py": ASKS,
}


def test_a_fastapi_app_gets_the_route_that_reaches_a_model(repo):
    started = Started(repo, FASTAPI)
    assert started.step["run"] == "python -m uvicorn app.main:create_app --factory --port 8000"
    assert (started.step["cwd"], started.step["method"]) == ("api", "POST")
    assert started.path == "/v1/rooms/1/say?lang=example%20lang"
    assert started.sent == {"text": "example text", "messages": [{"role": "user"}]}


def test_the_output_of_a_route_that_streams_is_its_whole_text(repo):
    streaming = "return StreamingResponse(answer(body), media_type='text/event-stream')"
    routes = FASTAPI["api/app/routes.py"].replace("return answer(body)", streaming)
    assert Started(repo, FASTAPI | {"api/app/routes.py": routes}).step["output"] == "text"


def test_a_flask_app_gets_the_keys_that_its_route_reads(repo):
    server = """
        from flask import Flask, request
        import ask
        app = Flask(__name__)
        @app.route("/")
        def home(): ...
        @app.route("/ask", methods=["POST"])
        def reply():
            data = request.get_json()
            return ask.answer(data.get("q", ""), data["history"], data.get("tone", "dry"))
    """
    started = Started(repo, {"web/server.py": server, "web/ask.py": ASKS})
    assert started.step["run"] == "python -m flask --app server:app run --port 8000"
    assert started.step["env"] == {"PYTHONPATH": "web"}
    assert (started.path, started.sent) == ("/ask", {"q": "example q", "history": []})


def test_call_takes_what_was_listed(repo):
    files = FASTAPI | {"a.py": "from agents import Agent\nbot = Agent('Bot')"}
    assert Started(repo, files, "--call", "api/app/main.py:create_app").step["kind"] == "http"


@pytest.mark.parametrize(
    "files",
    [
        {"a.py": "def add(a, b): ...", "broken.py": "def (", "langgraph.json": "{"},
        {"agents.py": "class Agent: ...", "a.py": "from agents import Agent\nestate = Agent()"},
        {"a.py": "from b import x\ny = x", "b.py": "from a import y\nx = y"},
        {"langgraph.json": {"graphs": {"a": "../x.py:g", "b": 1, "c": "gone.py:g"}}},
    ],
)
def test_without_an_app_there_is_the_starter(repo, files):
    assert Started(repo, files).workflow == "support"


def test_a_script_that_uses_a_model_is_pointed_to_an_adapter(repo):
    started = Started(repo, {"ui.py": "import openai\nclient = openai.OpenAI()"})
    assert "ui.py uses a model" in started.out


EXAMPLE = """\
# OFF=1
OPENAI_API_KEY=sk-...
OPENAI_BASE_URL=https://openrouter.ai/api/v1
ANTHROPIC_BASE_URL=
LLM_BASE_URL=
HTTPS_PROXY=
SEARCH_TOKEN=tvly-Zq81mKd02LxPw93nRt47VbYc
export MODEL="gpt 5"  # a comment
HOST = db # another
COLOUR=#fff
DATABASE_URL=postgres://app:Zq81mKd02LxP@${HOST}/shop
HOOK_URL=<your hook>
TEMPLATE='{{ 7 * 7 }}'
PORT=
ACCOUNT=
"""


@pytest.mark.parametrize("saved", [str.encode, lambda t: t.replace("\n", "\r\n").encode("utf-16")])
def test_the_examples_variables_get_values_that_are_no_secret(repo, saved):
    source = ASKS + "    port = os.getenv('PORT', 80), os.environ['CRM_API_KEY'], genai.Client()"
    (repo.root / ".env").write_text("MODEL=private")
    (repo.root / ".env.example").write_bytes(saved(EXAMPLE))
    env = Started(repo, {"a.py": source, ".gitignore": ".env"}).step["env"]
    assert {name: value for name, value in env.items() if "GOOGLE" not in name} == {
        **dict.fromkeys(["SEARCH_TOKEN", "CRM_API_KEY", "GEMINI_API_KEY"], "dummy"),
        "TEMPLATE": "dummy",
        "ACCOUNT": "dummy",
        "HOOK_URL": "https://dummy.example",
        "MODEL": "gpt 5",
        "HOST": "db",
        "COLOUR": "#fff",
        "OPENAI_BASE_URL": "https://openrouter.ai/api/v1",
        "DATABASE_URL": "postgres://app:dummy@db/shop",
    }


def test_an_empty_variable_is_left_to_the_default_of_its_setting(repo):
    source = textwrap.dedent(ASKS) + textwrap.dedent("""
        class Config(BaseSettings):
            db_port: int | None = None

            RETRIES: int = Field(default=2)
            REGION: str
            ZONE: str = Field(min_length=1)
        class Order(BaseModel):
            team: str = ""
    """)
    example = "DB_PORT=\nRETRIES=\nREGION=\nZONE=\nTEAM=\n"
    env = Started(repo, {"a.py": source, ".env.example": example}).step["env"]
    assert env == dict.fromkeys(["REGION", "ZONE", "TEAM"], "dummy")


@pytest.mark.parametrize(
    ("files", "version"),
    [
        ({"Dockerfile": "FROM node:20 AS ui\nFROM python:3.11-slim"}, "3.11"),
        ({"runtime.txt": "python-3.10.4"}, "3.10"),
        ({"pyproject.toml": "[project]\nrequires-python = '>=3.9, <3.12'"}, "'>=3.9, <3.12'"),
        ({"pyproject.toml": "[tool.poetry.dependencies]\npython = '^3.10'"}, "'>=3.10'"),
        ({"pyproject.toml": "[tool.poetry.dependencies]\npython = '~3.11'"}, "3.11"),
    ],
)
def test_the_setup_asks_for_the_projects_python(repo, files, version):
    started = Started(repo, {"a.py": ASKS, "requirements.txt": ""} | files)
    assert f"uv venv --python {version} " in started.settings["sandbox"]["setup"][1]
