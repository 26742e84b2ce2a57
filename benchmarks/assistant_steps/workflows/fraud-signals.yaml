steps:
  history:
    kind: tool
    tool: records.get
  assess:
    kind: python
    code: |
      payment = trigger["payment"]
      history = [p for p in steps["history"]["output"] if p["status"] == "settled"]
      signals = []

      if history:
          usual = sum(p["amount"] for p in history) / len(history)
          if payment["amount"] > usual * 3:
              signals.append("unusual amount")
          if all(p["country"] != payment["country"] for p in history):
              signals.append("new country")
      else:
          signals.append("first payment")

      declines = sum(1 for p in steps["history"]["output"] if p["status"] == "declined")
      if declines >= 2:
          signals.append("repeated declines")
      if payment["card"]["prepaid"] and not payment["card"]["verified"]:
          signals.append("unverified prepaid card")

      if len(signals) >= 3:
          action = "block"
      elif signals:
          action = "challenge"
      else:
          action = "allow"
      return {"action": action, "signals": signals}
