"""One HTTP request to a model. An error may repeat the key, so it is masked; a reply is not."""

from collections.abc import Mapping

from evalbot.json_text import parse_json
from evalbot.models import faults
from evalbot.models.endpoint import Endpoint
from evalbot.models.http import HttpClient, text_within
from evalbot.privacy.masker import masked
from evalbot.values import Json

LARGEST_REPLY_MIB = 100


class Transport:
    def __init__(self, environ: Mapping[str, str]) -> None:
        self.http = HttpClient(environ)

    async def post(
        self, endpoint: Endpoint, url: str, headers: Mapping[str, str], data: bytes
    ) -> Json:
        """The reply's JSON, or its text if it is not JSON (an event stream). Raises a Fault."""
        from aiohttp import ClientError

        try:
            async with self.http.request("POST", url, data=data, headers=headers) as response:
                if (text := await text_within(response, LARGEST_REPLY_MIB * 2**20)) is None:
                    message = f"{endpoint.host} sent more than {LARGEST_REPLY_MIB} MiB"
                    raise faults.Fault(message, "outage")
        except (ClientError, OSError, ValueError) as error:
            fault = faults.of_connection(endpoint, error)
            fault.message = masked(fault.message)
            raise fault from None
        try:
            body = parse_json(text)
        except ValueError:
            body = text
        if not 200 <= response.status < 300:
            raise faults.of_response(endpoint, response.status, response.headers, masked(body))
        return body
