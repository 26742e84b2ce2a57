steps:
  summarise:
    kind: python
    code: |
      import re
      from collections import Counter

      pattern = re.compile(r"(\w+) (\S+) (\d{3}) (\d+)ms")
      errors, slow, unreadable = Counter(), [], 0
      for line in trigger["lines"]:
          found = pattern.match(line)
          if found is None:
              unreadable += 1
              continue
          method, path, status, millis = found.groups()
          if path.startswith("/health"):
              continue
          if int(status) >= 500:
              errors[path] += 1
          if int(millis) > 800 and method == "GET":
              slow.append(path)
      return {"errors": dict(errors), "slow": slow, "unreadable": unreadable}
