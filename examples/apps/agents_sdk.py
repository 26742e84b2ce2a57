"""An agent of the OpenAI Agents SDK, which speaks the Responses API."""

import shop
from agents import Agent, Runner, function_tool

PROMPT = "You help a shop's customers. Look the order up first. Refund a lost order in full."


@function_tool
def shop_get_order(order_id: str) -> dict:
    """Looks an order up."""
    return shop.get_order(order_id)


@function_tool
def shop_refund(order_id: str, amount: float) -> dict:
    """Pays money back."""
    shop.pay(order_id, amount)
    return {"refunded": amount}


agent = Agent(
    "Support", instructions=PROMPT, model="gpt-6-luna", tools=[shop_get_order, shop_refund]
)


async def answer(question: str) -> dict:
    result = await Runner.run(agent, question)
    return {"reply": result.final_output, "refunds": shop.refunds()}
