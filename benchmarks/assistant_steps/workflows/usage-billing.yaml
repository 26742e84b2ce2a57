steps:
  usage:
    kind: tool
    tool: records.get
  bill:
    kind: python
    code: |
      usage = steps["usage"]["output"]
      included = {"starter": 1000, "growth": 20000}[usage["plan"]]
      extra = max(0, usage["requests"] - included)
      cheap = max(0, extra - 50000)
      amount = (extra - cheap) * 0.002 + cheap * 0.001
      if usage["nonprofit"]:
          amount *= 0.5
      credit = min(usage["credit"], amount)
      return {
          "extra_requests": extra,
          "due": round(amount - credit, 2),
          "suggest_upgrade": usage["plan"] == "starter" and extra > 10000,
      }
