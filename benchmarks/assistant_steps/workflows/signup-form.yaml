inputs: {blocked: [AQ]}
steps:
  validate:
    kind: python
    code: |
      form = trigger["form"]
      errors = {}
      username = form.get("username", "").strip().lower()
      if not 3 <= len(username) <= 20:
          errors["username"] = "length"
      elif username in ("admin", "root"):
          errors["username"] = "reserved"
      if form.get("age") is not None and form["age"] < 16:
          errors["age"] = "too young"
      if form["country"] in inputs["blocked"]:
          errors["country"] = "unavailable"
      if not form.get("accepted_terms"):
          errors["terms"] = "required"
      if errors:
          return {"valid": False, "errors": errors}
      return {"valid": True, "username": username, "newsletter": form.get("newsletter", False)}
