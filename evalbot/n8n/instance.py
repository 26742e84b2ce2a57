"""Reads the recent executions of an n8n instance through its public API. It only sends GETs."""

from collections.abc import AsyncIterator, Mapping
from urllib.parse import urlsplit

from evalbot.errors import CannotEvaluate, Unavailable, UsageError
from evalbot.json_text import parse_json
from evalbot.limits import LARGEST_RECORDS_MIB
from evalbot.models.http import HttpClient, NoResponse
from evalbot.n8n.node import entries
from evalbot.privacy.known import KNOWN
from evalbot.values import Json, JsonObject, dig

KEY_VARIABLE = "N8N_API_KEY"
# Each holds all its data, so a page of n8n's usual 100 can exhaust a small instance.
PAGE_SIZE = 10


class Instance:
    def __init__(self, url: str, environ: Mapping[str, str]) -> None:
        self.address = _address(url)
        self._key = environ.get(KEY_VARIABLE, "").strip()
        if not (self._key and self._key.isascii() and self._key.isprintable()):
            raise UsageError(f"set {KEY_VARIABLE} to a key from n8n's Settings > n8n API")
        KNOWN.add(self._key)
        self._http = HttpClient(environ)

    async def executions(self, most: int, workflow_id: str | None) -> AsyncIterator[JsonObject]:
        """The newest first."""
        query = {"includeData": "true", "limit": str(min(most, PAGE_SIZE))}
        query |= {"workflowId": workflow_id} if workflow_id else {}
        while most > 0:
            page = await self._page(query)
            found = entries(page, "data")[:most]
            for execution in found:
                yield execution
            most -= len(found)
            if not (found and isinstance(cursor := page.get("nextCursor"), str)):
                return
            query["cursor"] = cursor

    async def aclose(self) -> None:
        self._http.close()

    async def _page(self, query: dict[str, str]) -> Json:
        url, headers = f"{self.address}/api/v1/executions", {"X-N8N-API-KEY": self._key}
        try:
            response = await self._http.request(
                "GET", url, query=query, headers=headers, most_bytes=LARGEST_RECORDS_MIB * 2**20
            )
        except NoResponse as error:
            raise Unavailable(f"{url} did not answer: {error}") from None
        if response.status in (401, 403):
            raise UsageError(f"{url} refuses {KEY_VARIABLE}; it needs the scope `execution:list`")
        if response.status >= 500 or response.status == 429:
            raise Unavailable(f"{url} answered HTTP {response.status}")
        if (text := response.text) is None:
            raise CannotEvaluate(f"a page of {url} is larger than {LARGEST_RECORDS_MIB} MiB")
        try:
            page = parse_json(text)
        except ValueError:
            page = None
        if response.status != 200 or not isinstance(dig(page, "data"), list):
            what = f"answered HTTP {response.status}, and no executions"
            raise UsageError(f"{url} {what}; `--n8n` takes the address that n8n's editor has")
        return page


def _address(url: str) -> str:
    """Without what the editor or the API's manual puts after it."""
    try:
        parts = urlsplit(url)
        is_sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_sound = False
    if not is_sound or "@" in parts.netloc:
        raise UsageError(
            "`--n8n` takes an address such as https://n8n.example.com, with no password"
        )
    path = parts.path.rstrip("/") + "/"
    for page in ("/api/v1/", "/home/", "/workflow/"):
        path = path.partition(page)[0]
    return f"{parts.scheme}://{parts.netloc}{path.rstrip('/')}"
