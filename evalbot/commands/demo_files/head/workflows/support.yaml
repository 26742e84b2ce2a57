inputs: {refund_limit: 100}
steps:
  order:
    kind: tool
    tool: shop.get_order
    with: {id: "{{ trigger.order_id }}"}

  classify:
    kind: llm
    prompt: "Is this ticket about billing or shipping? Answer in JSON. {{ trigger.body }}"

  refund:
    kind: python
    code: |
      order = steps["order"]["output"]
      if order["total"] > inputs["refund_limit"] * 100:  # cents
          return {"action": "ask_a_person"}
      tools.call("payments.refund", {"order": order["id"], "amount": order["total"]})
      return {"action": "refunded", "amount": order["total"]}

  route:
    kind: python
    code: |
      category = steps["classify"]["output"]["data"]["category"]
      return {"queue": "vip" if steps["order"]["output"]["vip"] else category}

  email_subject:
    kind: python
    code: |
      return f"Your order {trigger['order_id']}"

  reply:
    kind: python
    code: |
      if trigger["body"].lower().startswith("thank"):
          return "You're welcome!"
      prompt = "Offer a full refund if the order was late."
      return models.generate(trigger["body"], {"system": prompt})["text"]
