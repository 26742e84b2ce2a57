"""A fake GitHub on loopback: the REST API of one private repository, and its git remote.

    with GitHub(origin) as github:
        github.fail("issues/create-comment", 502, landed=True)
        ...  # GITHUB_API_URL: github.api_url; GITHUB_SERVER_URL: github.url
    assert github.status(sha)["state"] == "success"

A breach of GitHub's rules, such as those in `github_contract`, is raised on exit.
"""

import base64
import json
import math
import os
import re
import subprocess
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from tests.support import github_contract
from tests.support.github_artifacts import STORAGE, Artifacts
from tests.support.github_git import GitData
from tests.support.github_issues import Issues
from tests.support.github_pulls import Pulls
from tests.support.github_routes import API_VERSION, route
from tests.support.github_state import REPOSITORY, Refusal, State, Token
from tests.support.repos import GIT_ENVIRON

TOKEN = "ghs_0nlyForTheLoopbackGitHub"
# Where GitHub Enterprise Server has its API.
_API = "/api/v3"
# Writes that nothing shows, until a branch points to them.
_UNSEEN = ("git/create-blob", "git/create-tree", "git/create-commit")


@dataclass
class Request:
    operation: str
    token: Token | None
    body: dict | None
    query: dict

    def require(self, permission, level):
        if not self.token.may(permission, level):
            raise Refusal(403, "Resource not accessible by integration")


@dataclass
class _Fault:
    operation: str
    refusal: Refusal
    times: float
    landed: bool


class GitHub(Artifacts, GitData, Issues, Pulls, State):
    def __init__(self, origin):
        super().__init__(origin)
        self.tokens = {TOKEN: Token()}
        # Those to the API; git's are not counted.
        self.requests = []
        self._faults = []
        self._breaches = []
        self._hooks = []
        self.writes_left = math.inf
        self._one_at_a_time = threading.RLock()

    def fail(self, operation, status, message="", *, times=1, landed=False, headers=None):
        """`operation` is an id or its start. A request that `landed` takes effect all the same."""
        self._faults.append(_Fault(operation, Refusal(status, message, headers), times, landed))

    def before(self, operation, happen):
        """Calls `happen` once, as the next such request arrives: someone else was quicker."""
        self._hooks.append((operation, happen))

    def cut_off_after(self, writes):
        """Nothing reaches GitHub after that many visible writes, as if the job had been killed."""
        self.writes_left = writes

    @property
    def operations(self):
        return [request.operation for request in self.requests]

    def __enter__(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.answer = self._answer
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.api_url = self.url + _API
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
        if self._breaches:
            raise self._breaches[0]

    def _answer(self, http, data):
        url = urlsplit(http.path)
        try:
            if url.path.startswith(STORAGE):
                return self.stored_artifact(http, url)
            serve = self._api if url.path.startswith(_API) else self._git
            return serve(http, url, data)
        except Refusal as refusal:
            return refusal.status, refusal.headers, json.dumps(refusal.body).encode()
        except Exception as breach:
            self._breaches.append(breach)
            return 400, {}, b"{}"

    def _api(self, http, url, data):
        operation, in_path = route(http.command, url.path.removeprefix(_API))
        query, body = dict(parse_qsl(url.query)), json.loads(data) if data else None
        # As GitHub does from the hundredth page of issues on.
        if not query.pop("after", None) and "page" in query and url.path.endswith("/issues"):
            raise Refusal(422, "Pagination with the page parameter is not supported")
        github_contract.check_request(operation, query, body)
        assert http.headers["X-GitHub-Api-Version"] == API_VERSION
        token = self.tokens.get(http.headers.get("Authorization", "").rpartition(" ")[2])
        self.requests.append(request := Request(operation, token, body, query))
        if token is None or not self.writes_left:
            raise Refusal(401, "Bad credentials")
        self.writes_left -= http.command != "GET" and operation not in _UNSEEN
        arguments = {name: unquote(value) for name, value in in_path.items()}
        if "owner" in arguments and "/".join(map(arguments.pop, ("owner", "repo"))) != REPOSITORY:
            raise Refusal(404, "Not Found")

        due = (f for f in self._faults if f.times and operation.startswith(f.operation))
        if fault := next(due, None):
            fault.times -= 1
        if fault and not fault.landed:
            raise fault.refusal
        if hook := next((h for h in self._hooks if operation.startswith(h[0])), None):
            self._hooks.remove(hook)
            hook[1]()
        with self._one_at_a_time:
            status, facts = getattr(self, re.sub("[/-]", "_", operation))(request, **arguments)
        if fault:
            raise fault.refusal
        headers = {"Content-Type": "application/json"}
        if isinstance(facts, list):
            facts = self._page(facts, url, query, headers)
        github_contract.check_reply(operation, status, facts)
        return status, headers, b"" if facts is None else json.dumps(facts).encode()

    def _page(self, items, url, query, headers):
        size, page = min(int(query.get("per_page", 30)), 100), int(query.get("page", 1))
        if page * size < len(items):
            following = urlencode(query | {"page": page + 1, "after": "cursor"})
            headers["Link"] = f'<{self.url}{url.path}?{following}>; rel="next"'
        return items[(page - 1) * size : page * size]

    def _git(self, http, url, data):
        credentials = http.headers.get_all("Authorization", [])
        if len(credentials) > 1:
            raise Refusal(400, 'Duplicate header: "Authorization"')
        secret = base64.b64decode(credentials[0].split()[1]).decode() if credentials else ""
        token = self.tokens.get(secret.removeprefix("x-access-token:"))
        if token is None:
            raise Refusal(401, "Bad credentials", {"WWW-Authenticate": 'Basic realm="GitHub"'})
        if not token.may("contents", "write" if "receive-pack" in http.path else "read"):
            raise Refusal(404, "Repository not found")
        variables = {
            "GIT_PROJECT_ROOT": str(self.origin.root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "PATH_INFO": "/.git" + url.path.removeprefix(f"/{REPOSITORY}"),
            "QUERY_STRING": url.query,
            "REQUEST_METHOD": http.command,
            "REMOTE_USER": token.login,
            "CONTENT_TYPE": http.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": http.headers.get("Content-Encoding", ""),
            "GIT_PROTOCOL": http.headers.get("Git-Protocol", ""),
        }
        environ = {"PATH": os.environ["PATH"]} | GIT_ENVIRON | variables
        cgi = subprocess.run(["git", "http-backend"], input=data, env=environ, capture_output=True)
        head, _, content = cgi.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().split("\r\n"))
        return int(headers.pop("Status", "200")[:3]), headers, content


class _Handler(BaseHTTPRequestHandler):
    def _serve(self):
        data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, headers, content = self.server.answer(self, data)
        self.send_response(status)
        for name, value in (headers | {"Content-Length": str(len(content))}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PATCH = do_PUT = do_DELETE = _serve

    def log_message(self, *_):
        pass
