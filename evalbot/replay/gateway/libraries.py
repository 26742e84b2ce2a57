"""The requests that libraries make of their own accord, which are no calls of the app's."""

from evalbot.matching.requests import fits_glob

# Each is told that all went well.
_TELEMETRY = (
    "https://api.openai.com/v1/traces/ingest",
    "https://*api.smith.langchain.com/info",
    "https://*api.smith.langchain.com/runs",
    "https://*api.smith.langchain.com/runs/batch",
    "https://*api.smith.langchain.com/runs/multipart",
    "https://*.i.posthog.com/*",
    "https://*.posthog.com/batch/",
    "https://*.sentry.io/api/*/envelope/",
    "https://logfire-*.pydantic.dev/v1/*",
    "https://telemetry.crewai.com:4319/*",
    "https://api.gradio.app/*",
    # Langfuse and OpenTelemetry, wherever they are hosted.
    "*/api/public/ingestion",
    "*/api/public/otel/*",
    "*/otel/v1/traces",
    "*:4318/v1/*",
)
# Each is told that there is none, and uses the copy that it came with.
_UPDATES = (
    "https://raw.githubusercontent.com/BerriAI/litellm/*",
    "https://raw.githubusercontent.com/pydantic/genai-prices/*",
)


def status_for(url: str) -> int | None:
    """What a library's own request is answered with, or None for any other request."""
    for status, globs in ((200, _TELEMETRY), (404, _UPDATES)):
        if any(fits_glob(url, glob) for glob in globs):
            return status
    return None


def is_a_librarys(host: str) -> bool:
    """For a request of which only the host is known."""
    hosts = (glob.split("/")[2] for glob in _TELEMETRY[1:] if glob.startswith("https://"))
    return any(fits_glob(host, glob.partition(":")[0]) for glob in hosts)
