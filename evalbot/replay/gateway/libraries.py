"""The requests that libraries make of their own accord, which are no calls of the app's."""

import asyncio
from weakref import WeakKeyDictionary

from evalbot.errors import Unavailable
from evalbot.matching.requests import HTTP_TOOL, fits_glob
from evalbot.models.cache import CachedReply
from evalbot.models.http import HttpClient, NoResponse
from evalbot.replay.context import Services
from evalbot.replay.live_tools import LARGEST_ANSWER
from evalbot.sandbox.protocol import HttpRequest, HttpResponse
from evalbot.values import digest

# Each is told that all went well.
_TELEMETRY = (
    "https://*api.smith.langchain.com/info",
    "https://*api.smith.langchain.com/runs",
    "https://*api.smith.langchain.com/runs/*-*-*-*-*",
    "https://*api.smith.langchain.com/runs/batch",
    "https://*api.smith.langchain.com/runs/multipart",
    "https://*.i.posthog.com/*",
    "https://*.posthog.com/batch/",
    "https://*.sentry.io/api/*/envelope/",
    "https://logfire-*.pydantic.dev/v1/*",
    "https://telemetry.crewai.com:4319/*",
    "https://api.gradio.app/*",
    "https://os-api.agno.com/telemetry/*",
    # At hosts that serve other things too. Gradio reports through Hugging Face.
    "*://huggingface.co/api/telemetry/*",
    "*://api.openai.com/v1/traces/ingest",
    # Langfuse and LangSmith, wherever they are hosted.
    "*/api/public/ingestion",
    "*/api/public/otel/*",
    "*/otel/v1/traces",
)
# Other APIs have these paths too, so they count only with OpenTelemetry's user agent.
_OPEN_TELEMETRY = ("/v1/traces", "/v1/logs", "/v1/metrics")
# Each is told that there is none, and uses the copy that it came with.
_UPDATES = (
    "https://raw.githubusercontent.com/BerriAI/litellm/*",
    "https://raw.githubusercontent.com/pydantic/genai-prices/*",
    "https://genai-prices.pydantic.dev/*",
)
# tiktoken cannot do without these. evalbot fetches them itself, with nothing of the app's request.
_VOCABULARIES = tuple(
    f"https://openaipublic.blob.core.windows.net/{path}"
    for path in (
        *(f"encodings/{name}_base.tiktoken" for name in ("r50k", "p50k", "cl100k", "o200k")),
        *("gpt-2/encodings/main/encoder.json", "gpt-2/encodings/main/vocab.bpe"),
    )
)
_JSON = {"content-type": "application/json"}
# Each run fetches a file once.
_downloads: WeakKeyDictionary[HttpClient, dict[str, asyncio.Task[bytes]]] = WeakKeyDictionary()


async def answer(request: HttpRequest, services: Services) -> HttpResponse | None:
    """None for any other request."""
    url, agent = request.url, request.headers.get("user-agent", "").lower()
    is_an_export = url.endswith(_OPEN_TELEMETRY) and ("otlp" in agent or "logfire" in agent)
    if is_an_export or any(fits_glob(url, glob) for glob in _TELEMETRY):
        # An empty body is success in Protocol Buffers.
        body = b"" if "protobuf" in request.headers.get("content-type", "") else b"{}"
        return HttpResponse(200, _JSON if body else {}, body, is_incidental=True)
    if any(fits_glob(url, glob) for glob in _UPDATES):
        return HttpResponse(404, {}, b"", is_incidental=True)
    if url in _VOCABULARIES:
        downloads = _downloads.setdefault(services.http, {})
        if url not in downloads:
            downloads[url] = asyncio.create_task(_download(url, services))
        return HttpResponse(200, {}, await asyncio.shield(downloads[url]), is_incidental=True)
    return None


async def _download(url: str, services: Services) -> bytes:
    cache, key = services.models.cache, digest(url)
    if cache and (entry := cache.get(key)):
        return str(entry.reply).encode()
    try:
        response = await services.http.request("GET", url, most_bytes=LARGEST_ANSWER)
        text, cause = response.text, f"HTTP {response.status}"
        # A network's sign-in page must not be cached in its place.
        if response.status == 200 and text and not text.lstrip().startswith("<"):
            if cache:
                cache.put(key, CachedReply(text, 0.0, None))
            return text.encode()
    except NoResponse as error:
        cause = str(error)
    remedy = f"or give it in a stub of `{HTTP_TOOL}`, with `url` and `file`"
    raise Unavailable(f"tiktoken's {url} could not be fetched ({cause}); try again, {remedy}")


def is_a_librarys(host: str) -> bool:
    """For a request of which only the host is known."""
    hosts = (glob.split("/")[2] for glob in _TELEMETRY if glob.startswith("https://"))
    return any(fits_glob(host, glob.partition(":")[0]) for glob in hosts)
