"""An async tool loop on the Anthropic SDK, streamed."""

import json

import shop
from anthropic import AsyncAnthropic

PROMPT = "You help a shop's customers. Look the order up first. Refund a lost order in full."
FUNCTIONS = {"shop_get_order": shop.get_order, "shop_refund": shop.refund}
ORDER = {"order_id": {"type": "string"}}
PARAMETERS = {"shop_get_order": ORDER, "shop_refund": ORDER | {"amount": {"type": "number"}}}
TOOLS = [
    {"name": name, "input_schema": {"type": "object", "properties": properties}}
    for name, properties in PARAMETERS.items()
]

client = AsyncAnthropic()


async def answer(question: str) -> dict:
    messages = [{"role": "user", "content": question}]
    while True:
        async with client.messages.stream(
            model="claude-sonnet-5", max_tokens=1000, system=PROMPT, messages=messages, tools=TOOLS
        ) as stream:
            reply = await stream.get_final_message()
        calls = [block for block in reply.content if block.type == "tool_use"]
        if not calls:
            text = "".join(block.text for block in reply.content if block.type == "text")
            return {"reply": text, "refunds": shop.refunds()}
        results = [
            {
                "type": "tool_result",
                "tool_use_id": call.id,
                "content": json.dumps(FUNCTIONS[call.name](**call.input)),
            }
            for call in calls
        ]
        messages += [
            {"role": "assistant", "content": reply.content},
            {"role": "user", "content": results},
        ]
