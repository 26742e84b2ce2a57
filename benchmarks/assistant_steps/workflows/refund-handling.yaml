steps:
  refund:
    kind: python
    code: |
      order = tools.call("shop.get_order", {"id": trigger["order_id"]})
      if order["status"] != "delivered":
          return {"refunded": 0, "note": "not delivered yet"}
      damaged = trigger["reason"] == "damaged"
      if order["days_since_delivery"] > 30 and not damaged:
          return {"refunded": 0, "note": "outside the window"}
      amount = order["total"] if damaged else order["total"] - order["shipping"]
      if amount > 500:
          tools.call("desk.open_ticket", {"queue": "refund-review", "order": trigger["order_id"]})
          return {"refunded": 0, "note": "sent for review"}
      try:
          receipt = tools.call("payments.refund", {"charge": order["charge"], "amount": amount})
      except Exception:
          return {"refunded": 0, "note": "payment failed"}
      return {"refunded": amount, "receipt": receipt["id"]}
