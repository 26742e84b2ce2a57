"""One HTTP request to a model. An error may repeat the key, so it is masked; a reply is not."""

import base64
from collections.abc import Mapping
from typing import Any

from evalbot.json_text import parse_json
from evalbot.models import faults
from evalbot.models.call import ModelCall
from evalbot.models.endpoint import Endpoint
from evalbot.models.http import HttpClient, NoResponse
from evalbot.models.wire import events
from evalbot.privacy.masker import masked
from evalbot.values import Json

LARGEST_REPLY_MIB = 100
_BYTES = ("audio/", "image/", "application/octet-stream")


class Transport:
    def __init__(self, environ: Mapping[str, str]) -> None:
        self.http = HttpClient(environ)

    async def post(self, endpoint: Endpoint, call: ModelCall[Any]) -> Json:
        """The reply, in a form that can be stored. Raises a Fault."""
        url, headers = endpoint.url(call.path, call.query), endpoint.headers(call)
        try:
            response = await self.http.request(
                "POST", url, headers=headers, body=call.data, most_bytes=LARGEST_REPLY_MIB * 2**20
            )
        except NoResponse as error:
            fault = faults.of_connection(endpoint, error)
            fault.message = masked(fault.message)
            raise fault from None
        if response.body is None:
            raise faults.Fault(f"{endpoint.host} sent more than {LARGEST_REPLY_MIB} MiB", "outage")
        body = _decoded(response.body, response.header("content-type"), call.is_turn)
        if not 200 <= response.status < 300:
            raise faults.of_response(endpoint, response, masked(body))
        return body


def _decoded(data: bytes, content_type: str, is_turn: bool) -> Json:
    """JSON; text, such as an event stream; or else `{content_type, data}`, in Base64."""
    if not is_turn and content_type.startswith(_BYTES):
        return {"content_type": content_type, "data": base64.b64encode(data).decode()}
    text = data.decode("utf-8-sig", "replace")
    try:
        return events.from_binary(data) if events.BINARY in content_type else parse_json(text)
    except ValueError:
        return text
