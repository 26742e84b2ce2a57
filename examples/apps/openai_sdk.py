"""A tool loop on the OpenAI SDK's chat completions."""

import json

from openai import OpenAI
from shop import get_order, refund, refunds

PROMPT = "You help a shop's customers. Look the order up first. Refund a lost order in full."
FUNCTIONS = {"shop_get_order": get_order, "shop_refund": refund}
ORDER = {"order_id": {"type": "string"}}
PARAMETERS = {"shop_get_order": ORDER, "shop_refund": ORDER | {"amount": {"type": "number"}}}
TOOLS = [
    {
        "type": "function",
        "function": {"name": name, "parameters": {"type": "object", "properties": properties}},
    }
    for name, properties in PARAMETERS.items()
]

client = OpenAI()


def answer(question: str) -> dict:
    messages = [{"role": "system", "content": PROMPT}, {"role": "user", "content": question}]
    while True:
        reply = client.chat.completions.create(model="gpt-5.4-mini", messages=messages, tools=TOOLS)
        message = reply.choices[0].message
        if not message.tool_calls:
            return {"reply": message.content, "refunds": refunds()}
        messages.append(message.model_dump(include={"role", "content", "tool_calls"}))
        for call in message.tool_calls:
            result = FUNCTIONS[call.function.name](**json.loads(call.function.arguments))
            messages.append(
                {"role": "tool", "tool_call_id": call.id, "content": json.dumps(result)}
            )
