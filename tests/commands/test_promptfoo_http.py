"""`init --from` for HTTP providers."""

import re
import socket

import pytest

from tests.commands.test_promptfoo import FLASK, KEY, a, converted, one, verdicts

# It answers with the request that it got.
MIRROR = """
    const app = {post() {}};
    app.post("/ask");
    require("http").createServer(async (request, response) => {
      let body = "";
      for await (const piece of request) body += piece;
      const {method, url, headers} = request;
      const {who, "content-type": type} = headers;
      const said = JSON.stringify({method, url, body, type, who});
      if (url.includes("stream")) response.setHeader("content-type", "text/event-stream");
      response.end(url.includes("stream") ? `data: ${said}\\n\\ndata: [DONE]\\n\\n` : said);
    }).listen(process.env.PORT);
"""
SAID = 'a "b"&c'


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


@pytest.mark.parametrize(
    ("settings", "holds"),
    [
        (
            {"body": "text={{ prompt | urlencode }}&n={{n}}"},
            "new URLSearchParams(output.body).get('text') == said && /form/.test(output.type)",
        ),
        (
            {"body": '{"q": "{{prompt}}"{% if n %}, "n": {{n}}{% endif %}}'},
            "JSON.parse(output.body).q == said && JSON.parse(output.body).n === 2",
        ),
        (
            {"queryParams": {"q": "{{prompt}}", "n": 1}, "headers": {"who": "{{n}}"}},
            "new URLSearchParams(output.url.slice(5)).get('q') == said && output.method == 'GET' "
            "&& output.who == 2",
        ),
        (
            {"body": {"rows": "{{ rows | dump }}", "q": "{{ prompt | upper }}"}},
            "JSON.parse(output.body).rows[0].a == 1 && JSON.parse(output.body).q[0] == 'A'",
        ),
        ({"transformResponse": "json.absent || json.method"}, "output == 'GET'"),
        (
            {"body": {"a": 1}, "transformResponse": "file://pick.js"},
            "output == 'POST 200'",
        ),
        (
            {
                "queryParams": {"stream": 1},
                "transformResponse": "text.match(/^data: /gm).length",
            },
            "output == 1",
        ),
    ],
)
def test_the_server_gets_promptfoos_request(repo, model, port, settings, holds):
    pick = "module.exports = (json, text, {response}) => `${json.method} ${response.status}`;"
    provider = {"id": "http", "config": {"url": f"http://localhost:{port}/ask"} | settings}
    code = f"const said = context.vars.q;\nreturn {holds};"
    test = {"description": "d", "vars": {"q": SAID, "n": 2, "rows": [{"a": 1}]}}
    files = {"server.js": MIRROR, "pick.js": pick}
    converted(repo, model, files, providers=[provider], tests=[test | one("javascript", code)])
    assert verdicts(repo) == {"d": "passed"}


def test_a_picture_reaches_the_server(repo, model, port):
    body = '{"q": "{{q}}"{% if photo %}, "photo": "{{photo}}"{% endif %}}'
    provider = {"id": f"http://localhost:{port}/ask", "config": {"body": body}}
    tests = [{"description": "with", "vars": {"photo": "file://a.png"}}, {"description": "without"}]
    files = {"server.js": MIRROR, "a.png": "PNG"}
    default = one("contains", "base64,UE5H")
    converted(repo, model, files, providers=[provider], defaultTest=default, tests=tests)
    assert verdicts(repo) == {"with": "passed", "without": "failed"}


ROUTED = {
    "web/package.json": "{}",
    "web/main.ts": "app.use('/api/talk', talk);\napp.listen(process.env.PORT);",
    "web/talk.ts": "router.post('/say', say);",
    "api.py": FLASK.format("users/<name>/ask"),
}


@pytest.mark.parametrize(
    ("url", "started"),
    [
        ("https://shop.example/api/talk/say", "npx tsx main.ts.*path: /api/talk/say\n"),
        ("{{ env.SHOP }}/users/{{q}}/ask", "api:app.*path: .?/users/..q../ask"),
        ("http://backend:8000/users/me/ask", "api:app.*path: /users/me/ask"),
    ],
)
def test_a_deployed_server_is_started_from_the_repository(repo, model, url, started):
    provider = {"id": "https", "config": {"url": url, "body": {"q": "{{prompt}}"}}}
    ran = converted(repo, model, ROUTED, providers=[provider], tests=[{"vars": {"q": "a"}}])
    assert "asks the repository's own server" in ran.out
    assert re.search(f"(?s){started}", repo.read("workflows/prompts.yaml"))


@pytest.mark.parametrize(
    "picked", ["json.choices[0].message.content", "json.choices.at(0).message.content"]
)
def test_a_request_to_a_models_address_goes_to_that_model(repo, model, picked):
    model.respond = lambda request: request.prompt
    body = {"model": "big", "messages": [{"role": "user", "content": "Say {{prompt}}"}]}
    settings = {"body": body, "transformResponse": picked}
    settings["headers"] = {"Authorization": f"Bearer {KEY}"}
    provider = {"id": f"{model.url}/chat/completions", "config": settings}
    tests = [{"vars": {"q": ["a", "b"]}, "assert": [a("equals", "Say a")]}]
    converted(repo, model, providers=[provider], tests=tests)
    assert verdicts(repo) == {"a": "passed", "b": "failed"}
    assert KEY not in repo.read("evalbot.yaml") + repo.read("workflows/prompts.yaml")


def test_the_repositorys_server_never_stands_in_for_a_model(repo, model):
    provider = {"id": "http://localhost:11434/api/chat", "config": {"body": {"model": "b"}}}
    ran = converted(repo, model, {"api.py": FLASK.format("api/chat")}, 2, providers=[provider])
    assert "name this model as a provider" in ran.err
