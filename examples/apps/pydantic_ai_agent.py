"""A pydantic-ai agent, whose function returns a pydantic model."""

import shop
from pydantic import BaseModel
from pydantic_ai import Agent

PROMPT = "You help a shop's customers. Look the order up first. Refund a lost order in full."

agent = Agent("openai:gpt-5.4-mini", instructions=PROMPT)


class Answer(BaseModel):
    reply: str
    refunds: list[str]


@agent.tool_plain
def shop_get_order(order_id: str) -> dict:
    """Looks an order up."""
    return shop.get_order(order_id)


@agent.tool_plain
def shop_refund(order_id: str, amount: float) -> dict:
    """Pays money back."""
    shop.pay(order_id, amount)
    return {"refunded": amount}


def answer(question: str) -> Answer:
    return Answer(reply=agent.run_sync(question).output, refunds=shop.refunds())
