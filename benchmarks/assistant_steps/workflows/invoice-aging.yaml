steps:
  invoices:
    kind: tool
    tool: records.get
  age:
    kind: python
    code: |
      from datetime import date

      today = date.fromisoformat(trigger["as_of"])
      buckets = {"current": 0, "late": 0, "collections": 0}
      chase = []
      for invoice in steps["invoices"]["output"]:
          owed = invoice["total"] - invoice["paid"]
          if invoice["status"] == "void" or owed <= 0:
              continue
          days = (today - date.fromisoformat(invoice["due"])).days
          if days <= 0:
              buckets["current"] += owed
          elif days <= 45:
              buckets["late"] += owed
              chase.append(invoice["number"])
          else:
              buckets["collections"] += owed
      return {"buckets": buckets, "chase": sorted(chase)}
