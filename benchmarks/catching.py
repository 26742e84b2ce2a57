"""Times warm replays in Docker that send nothing, and that send one HTTPS request to a stub.

EVALBOT_TEST_IMAGE=IMAGE_WITH_NODE_AND_PYTHON python -m benchmarks.catching

Both set up TLS, as an app does anywhere. The difference is all that catching the request costs,
and the client's own handshake and HTTP too.
"""

import argparse
import statistics
import tempfile
from itertools import pairwise

from tests.support.apps import App
from tests.support.repos import Repo

URL = "https://api.shop.example/orders/7"
SOURCES = {
    "python": f"""
        import ssl, time, urllib.request
        def run(sends):
            context = ssl.create_default_context()
            if sends:
                urllib.request.urlopen("{URL}", context=context).read()
            return time.monotonic()
    """,
    "javascript": f"""
        import https from "node:https";
        import tls from "node:tls";
        import {{ text }} from "node:stream/consumers";
        export async function run({{ sends }}) {{
          const options = {{ secureContext: tls.createSecureContext() }};
          if (sends) await text(await new Promise((done) => https.get("{URL}", options, done)));
          return Number(process.hrtime.bigint()) / 1e9;
        }}
    """,
}


def milliseconds(app: App, sends: bool, replays: int) -> float:
    """The median time from the end of one replay to the end of the next."""
    case = {"inputs": {"sends": sends}, "stubs": {"http.request": {"returns": {"total": 30}}}}
    ends = sorted(app.outputs(*[case] * replays))
    return 1000 * statistics.median(b - a for a, b in pairwise(ends))


def main(replays: int) -> None:
    for language, source in SOURCES.items():
        with tempfile.TemporaryDirectory() as folder:
            app = getattr(App(Repo(folder), "docker"), language)(source)
            quiet, sending = (milliseconds(app, sends, replays) for sends in (False, True))
        print(
            f"{language:10} {quiet:.1f} ms, with a request {sending:.1f} ms: {sending - quiet:+.1f}"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replays", type=int, default=100)
    main(**vars(parser.parse_args()))
