"""Stands for every server on the internet, as evalbot's proxy. It forwards nothing."""

import json
import ssl
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import trustme


@dataclass
class Seen:
    method: str
    url: str
    headers: dict
    body: bytes
    handler: BaseHTTPRequestHandler = field(repr=False, compare=False)


def echo(request):
    return 200, {}, {"url": request.url, "headers": request.headers, "body": request.body.decode()}


class Outside(ThreadingHTTPServer):
    """`respond` gives a status, headers, and bytes or a JSON value."""

    daemon_threads = True

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.seen, self.respond, self.authority = [], echo, trustme.CA()
        self.authority.cert_pem.write_to_path(trusted := str(folder / "outside.pem"))
        url = f"http://127.0.0.1:{self.server_address[1]}"
        self.env = {"http_proxy": url, "https_proxy": url, "no_proxy": "127.0.0.1"}
        self.env["SSL_CERT_FILE"] = trusted
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    origin = ""

    def do_CONNECT(self):
        self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.server.authority.issue_cert(self.path.rpartition(":")[0]).configure_cert(context)
        self.origin = f"https://{self.path.removesuffix(':443')}"
        self.request = context.wrap_socket(self.request, server_side=True)
        self.setup()
        self.close_connection = False

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        seen = Seen(self.command, self.origin + self.path, headers, body, self)
        self.server.seen.append(seen)
        status, headers, body = self.server.respond(seen)
        if not isinstance(body, bytes):
            headers, body = (
                {"content-type": "application/json"} | headers,
                json.dumps(body).encode(),
            )
        self.send_response(status)
        for name, value in (headers | {"content-length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    do_HEAD = do_OPTIONS = do_POST = do_PUT = do_PATCH = do_DELETE = do_PURGE = do_GET

    def finish(self):
        super().finish()
        self.request.close()

    def log_message(self, *_):
        pass
