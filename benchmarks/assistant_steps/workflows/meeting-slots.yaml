inputs: {buffer: 10}
steps:
  calendar:
    kind: tool
    tool: records.get
  find_slot:
    kind: python
    code: |
      def minutes(clock):
          hours, rest = clock.split(":")
          return int(hours) * 60 + int(rest)

      events = [e for e in steps["calendar"]["output"] if e["response"] != "declined"]
      cursor = 9 * 60
      for event in sorted(events, key=lambda e: e["start"]):
          if minutes(event["start"]) - cursor >= trigger["duration"]:
              break
          cursor = max(cursor, minutes(event["end"]) + inputs["buffer"])
      if cursor + trigger["duration"] > 17 * 60:
          return {"found": False}
      return {"found": True, "start": f"{cursor // 60:02d}:{cursor % 60:02d}"}
