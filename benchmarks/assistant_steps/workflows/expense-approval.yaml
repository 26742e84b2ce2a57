steps:
  claim:
    kind: tool
    tool: records.get
  approve:
    kind: python
    code: |
      claim = steps["claim"]["output"]
      limits = {"meals": 75, "travel": 1200, "software": 300}
      reasons = []
      if claim["amount"] > limits.get(claim["category"], 50):
          reasons.append("over the limit")
      if claim["amount"] >= 25 and not claim.get("receipt"):
          reasons.append("no receipt")
      if claim["days_since_purchase"] > 60:
          reasons.append("too late")
      if not reasons:
          return {"decision": "approved", "reasons": []}
      approver = "finance" if len(reasons) > 1 or claim["amount"] > 2000 else "manager"
      return {"decision": "review", "approver": approver, "reasons": reasons}
