"""Times an app's first HTTPS request in a warm replay in Docker: caught, and not caught.

EVALBOT_TEST_IMAGE=IMAGE_WITH_NODE_AND_PYTHON python -m benchmarks.catching

A stub answers the caught one. The other goes straight to a server that the app starts.
Both pay for the client's own handshake and HTTP, so the difference is what catching adds.
"""

import argparse
import statistics
import tempfile

import trustme

from tests.support.apps import App
from tests.support.repos import Repo

CAUGHT, DIRECT = "https://api.shop.example/orders/7", "https://localhost:8443/orders/7"
SERVER = """
    import socket, ssl
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("server.txt")
    listener = socket.create_server(("127.0.0.1", 8443))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    print(flush=True)
    client = context.wrap_socket(listener.accept()[0], server_side=True)
    client.recv(65536)
    client.sendall(b"HTTP/1.1 200 OK\\r\\nContent-Length: 2\\r\\n\\r\\n{}")
    client.recv(1)
"""
SOURCES = {
    "python": """
        import os, ssl, subprocess, time, urllib.request
        def run(url, key, authority):
            with open("server.txt", "w") as file:
                file.write(key)
            server = subprocess.Popen(["python3", "-I", "server.py"], stdout=subprocess.PIPE)
            server.stdout.readline()
            context = ssl.create_default_context()
            context.load_verify_locations(cadata=authority)
            began = time.perf_counter()
            urllib.request.urlopen(url, context=context).read()
            taken = time.perf_counter() - began
            server.kill()
            return taken * 1000
    """,
    "javascript": """
        import { spawn } from "node:child_process";
        import { once } from "node:events";
        import fs from "node:fs";
        import https from "node:https";
        import tls from "node:tls";
        import { text } from "node:stream/consumers";
        export async function run({ url, key, authority }) {
          fs.writeFileSync("server.txt", key);
          const server = spawn("python3", ["-I", "server.py"]);
          await once(server.stdout, "data");
          const ca = [authority, fs.readFileSync(process.env.NODE_EXTRA_CA_CERTS)];
          const options = { secureContext: tls.createSecureContext({ ca }) };
          const began = performance.now();
          await text(await new Promise((done) => https.get(url, options, done)));
          const taken = performance.now() - began;
          server.kill();
          return taken;
        }
    """,
}


def milliseconds(app: App, replays: int) -> tuple[float, float]:
    """The medians of the direct and the caught request, which take turns."""
    authority = trustme.CA()
    given = {
        "key": authority.issue_cert("localhost").private_key_and_cert_chain_pem.bytes().decode(),
        "authority": authority.cert_pem.bytes().decode(),
    }
    cases = [{"inputs": {"url": url}} for url in (DIRECT, CAUGHT) * replays]
    stubs = {"http.request": {"returns": {}}}
    taken = app.outputs({"inputs": given, "stubs": stubs, "cases": cases})
    return statistics.median(taken[::2]), statistics.median(taken[1::2])


def main(replays: int) -> None:
    for language, source in SOURCES.items():
        with tempfile.TemporaryDirectory() as folder:
            repo = Repo(folder).write({"server.py": SERVER})
            direct, caught = milliseconds(getattr(App(repo, "docker"), language)(source), replays)
        print(f"{language:10} {direct:.1f} ms, caught {caught:.1f} ms: {caught - direct:+.1f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replays", type=int, default=40, help="of each kind")
    main(**vars(parser.parse_args()))
