"""A LangGraph graph that goes back and forth between a model and its tools."""

import shop
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

PROMPT = "You help a shop's customers. Look the order up first. Refund a lost order in full."


@tool
def shop_get_order(order_id: str) -> dict:
    """Looks an order up."""
    return shop.get_order(order_id)


@tool
def shop_refund(order_id: str, amount: float) -> dict:
    """Pays money back."""
    shop.pay(order_id, amount)
    return {"refunded": amount}


TOOLS = [shop_get_order, shop_refund]
model = ChatOpenAI(model="gpt-5.4-mini").bind_tools(TOOLS)


async def think(state: MessagesState) -> dict:
    return {"messages": [await model.ainvoke([("system", PROMPT), *state["messages"]])]}


graph = (
    StateGraph(MessagesState)
    .add_node("think", think)
    .add_node("tools", ToolNode(TOOLS))
    .add_edge(START, "think")
    .add_conditional_edges("think", tools_condition)
    .add_edge("tools", "think")
    .compile()
)


async def answer(question: str) -> dict:
    state = await graph.ainvoke({"messages": [("user", question)]})
    return {"reply": state["messages"][-1].text, "refunds": shop.refunds()}
