steps:
  timesheet:
    kind: tool
    tool: records.get
  pay:
    kind: python
    code: |
      from datetime import datetime

      sheet = steps["timesheet"]["output"]
      rate = sheet["hourly_rate"]
      regular = overtime = premium = 0
      flags = []
      previous_end = None

      for shift in sorted(sheet["shifts"], key=lambda s: s["start"]):
          if not shift.get("approved", True):
              flags.append("unapproved shift")
              continue
          start = datetime.fromisoformat(shift["start"])
          end = datetime.fromisoformat(shift["end"])
          hours = (end - start).total_seconds() / 3600
          if hours <= 0:
              flags.append("bad times")
              continue
          if hours > 6:
              hours -= 0.5
          if previous_end and (start - previous_end).total_seconds() < 11 * 3600:
              flags.append("short rest")
          previous_end = end

          extra = max(0, hours - 8)
          regular += hours - extra
          overtime += extra
          if start.weekday() == 6:
              premium += hours * 0.5
          elif start.hour >= 22 or start.hour < 5:
              premium += hours * 0.25

      if sheet["contract"] == "salaried":
          overtime = 0

      gross = (regular + overtime * 1.5 + premium) * rate
      pension = gross * 0.04 if sheet["pension"] and gross > 120 else 0
      return {
          "regular_hours": round(regular, 2),
          "overtime_hours": round(overtime, 2),
          "gross": round(gross, 2),
          "net": round(gross - pension, 2),
          "flags": sorted(set(flags)),
      }
