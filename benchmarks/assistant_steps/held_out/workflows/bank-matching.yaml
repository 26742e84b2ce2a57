steps:
  ledger:
    kind: tool
    tool: records.get
  reconcile:
    kind: python
    code: |
      import re

      data = steps["ledger"]["output"]
      open_invoices = {i["number"]: i for i in data["invoices"] if not i["settled"]}
      matched, unmatched, fees = [], [], 0

      for line in data["statement"].strip().splitlines()[1:]:
          booked, text, amount = [cell.strip() for cell in line.split(";")]
          cents = round(float(amount.replace(",", ".")) * 100)
          if cents < 0:
              if "fee" in text.lower():
                  fees -= cents
              continue
          reference = re.search(r"INV-?(\d+)", text.upper())
          invoice = open_invoices.get(int(reference[1])) if reference else None
          if invoice is None:
              alike = [i for i in open_invoices.values() if i["cents"] == cents]
              invoice = alike[0] if len(alike) == 1 else None
          if invoice is None:
              unmatched.append(text)
              continue
          short = invoice["cents"] - cents
          state = "paid" if abs(short) <= 50 else "partial" if short > 0 else "overpaid"
          matched.append({"invoice": invoice["number"], "state": state, "on": booked})
          if state != "partial":
              del open_invoices[invoice["number"]]

      return {"matched": matched, "unmatched": unmatched, "fees": fees, "still_open": len(open_invoices)}
