"""A small project for fixes to mend."""

from tests.support.repos import settings

WORKFLOW = "workflows/w.yaml"
STEPS = """\
# Prices an order.
steps:
  price:
    kind: python
    code: |
      total = trigger["total"]
      discount = 10 if total >= 100 else 0
      shipping = 5
      note = "thanks"
      return {"due": total - discount + shipping, "note": note}

  label:
    kind: python
    code: |
      name = trigger["name"].strip()
      size = len(name)
      return {"name": name, "size": size}
"""


def price_eval(total, due, **more):
    expect = [{"path": "due", "equals": due}]
    return {"step": "price", "trigger": {"total": total}, "expect": expect, **more}


def shop(repo, server=None, folder="", **config):
    files = {
        "evalbot.yaml": settings(server, **config),
        WORKFLOW: STEPS,
        "evals/w/large.yaml": price_eval(100, 95),
        "evals/w/small.yaml": price_eval(40, 45),
        "evals/w/label.yaml": {
            "step": "label",
            "trigger": {"name": " Jo "},
            "expect": [{"path": "name", "equals": "Jo"}],
        },
    }
    repo.commit({folder + path: content for path, content in files.items()})
    return repo


def fix(repo, *arguments, **options):
    return repo.evalbot("fix", "--base", "HEAD", "--json", *arguments, **options)


def the_fix(ran):
    [found] = ran.json["fixes"]
    return found


def changed_lines(found):
    lines = [line for line in found["patch"].splitlines() if line[:3] not in ("+++", "---")]
    return [line[0] + line[1:].strip() for line in lines if line[0] in "+-"]


def git_apply(repo, found):
    (repo.root.parent / "fix.patch").write_bytes(found["patch"].encode())
    repo.git("apply", "../fix.patch")
