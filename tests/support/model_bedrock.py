"""The fake model in the format of Bedrock's Converse, held to botocore's description of it."""

import binascii
import functools
import json
import re

PATH = "/v1/model/{model}/{verb:converse|converse-stream}"
STREAM_TYPE = "application/vnd.amazon.eventstream"
_STOPS = {
    "cut_off": "max_tokens",
    "refused": "guardrail_intervened",
    "discarded": "malformed_tool_use",
}


def as_chat(body):
    """The request as chat completions would have it."""
    messages = []
    for message in [{"role": "system", "content": body.get("system", ())}, *body["messages"]]:
        role, blocks = message["role"], message["content"]
        said = [block for block in blocks if block.keys() & {"text", "image", "document"}]
        messages += [{"role": role, "content": said}] if said else []
        for block in blocks:
            if use := block.get("toolUse"):
                call = {"type": "tool_use", "id": use["toolUseId"]}
                messages.append({"role": role, "content": [call]})
            if result := block.get("toolResult"):
                text = "".join(p.get("text") or json.dumps(p["json"]) for p in result["content"])
                messages.append(
                    {"role": "tool", "tool_call_id": result["toolUseId"], "content": text}
                )
    tools = [tool["toolSpec"] for tool in body.get("toolConfig", {}).get("tools", ())]
    wanted = {}
    if form := body.get("outputConfig", {}).get("textFormat"):
        wanted = {"schema": json.loads(form["structure"]["jsonSchema"]["schema"])}
    return {"messages": messages, "tools": tools, "response_format": {"json_schema": wanted}}


def spell(say, request):
    thought = {"reasoningText": {"text": say.thinking, "signature": "signed"}}
    content = [{"reasoningContent": thought}] if say.thinking else []
    content += [{"text": say.text}] if say.text else []
    for number, (name, args) in enumerate(say.calls, len(request.tool_answers) + 1):
        content.append({"toolUse": {"toolUseId": f"call_{number}", "name": name, "input": args}})
    used = say.usage or (0, 0)
    return {
        "output": {"message": {"role": "assistant", "content": content}},
        "stopReason": _STOPS.get(say.stop, "tool_use" if say.calls else "end_turn"),
        "usage": {"inputTokens": used[0], "outputTokens": used[1], "totalTokens": sum(used)},
        "metrics": {"latencyMs": 1},
    }


def events(body):
    yield {"messageStart": {"role": "assistant"}}
    for index, block in enumerate(body["output"]["message"]["content"]):
        at, text = {"contentBlockIndex": index}, block.get("text", "")
        if use := block.get("toolUse"):
            start = {"toolUse": {"toolUseId": use["toolUseId"], "name": use["name"]}}
            yield {"contentBlockStart": at | {"start": start}}
            text = json.dumps(use["input"])
        for piece in filter(None, (text[: len(text) // 2], text[len(text) // 2 :])):
            delta = {"toolUse": {"input": piece}} if use else {"text": piece}
            yield {"contentBlockDelta": at | {"delta": delta}}
        yield {"contentBlockStop": at}
    yield {"messageStop": {"stopReason": body["stopReason"]}}
    yield {"metadata": {"usage": body["usage"], "metrics": body["metrics"]}}


def framed(stream):
    data = b""
    for [(kind, content)] in (event.items() for event in stream):
        sort = "exception" if kind.endswith("Exception") else "event"
        head, payload = b"", json.dumps(content).encode()
        for name, value in ((":message-type", sort), (f":{sort}-type", kind)):
            head += bytes([len(name), *name.encode(), 7, 0, len(value), *value.encode()])
        frame = (len(head) + len(payload) + 16).to_bytes(4) + len(head).to_bytes(4)
        frame += binascii.crc32(frame).to_bytes(4) + head + payload
        data += frame + binascii.crc32(frame).to_bytes(4)
    return data


@functools.cache
def _service():
    import botocore.session

    return botocore.session.get_session().get_service_model("bedrock-runtime")


def _fits(shape, value):
    from botocore.validate import validate_parameters

    validate_parameters(value, _service().shape_for(shape))


def check_request(request):
    _fits("ConverseRequest", request.body | {"modelId": request.model})
    roles = "".join(message["role"][0] for message in request.body["messages"])
    assert re.fullmatch("u(au)*a?", roles), "the roles do not alternate"
    blocks = [block for message in request.body["messages"] for block in message["content"]]
    assert all(block.get("text", "x").strip() for block in blocks), "a blank text"
    names = [block["document"]["name"] for block in blocks if "document" in block]
    assert len(set(names)) == len(names), "two documents have one name"


def check_reply(body):
    _fits("ConverseResponse" if "output" in body else "ConverseStreamOutput", body)


def is_signed_with(request, secret):
    """Whether the signature fits what arrived, as AWS would work it out."""
    from botocore.auth import SigV4Auth
    from botocore.awsrequest import AWSRequest
    from botocore.credentials import Credentials

    parts = r"Credential=(\w+)/\d+/([\w-]+)/bedrock/.*SignedHeaders=(\S+), Signature=(\w+)"
    key, region, names, signature = re.search(parts, request.headers["authorization"]).groups()
    url = f"http://{request.headers['host']}{request.path}"
    headers = {name: request.headers[name] for name in names.split(";")}
    again = AWSRequest("POST", url, headers, request.data)
    again.context["timestamp"] = request.headers["x-amz-date"]
    signer = SigV4Auth(Credentials(key, secret), "bedrock", region)
    signed = signer.string_to_sign(again, signer.canonical_request(again))
    return signer.signature(signed, again) == signature
