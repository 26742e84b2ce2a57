inputs: {safety_days: 3}
steps:
  stock:
    kind: tool
    tool: records.get
  reorder:
    kind: python
    code: |
      import math

      orders = []
      for item in steps["stock"]["output"]["items"]:
          if item["discontinued"]:
              continue
          available = item["on_hand"] + item["incoming"]
          needed = item["daily_sales"] * (item["lead_days"] + inputs["safety_days"])
          if available >= needed:
              continue
          cases = math.ceil((needed - available) / item["case_size"])
          tools.call("erp.create_order", {"sku": item["sku"], "cases": cases, "rush": item["on_hand"] == 0})
          orders.append(item["sku"])
      return {"ordered": orders}
