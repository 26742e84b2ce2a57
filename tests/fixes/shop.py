"""Small projects for fixes to mend, and what an assistant answers."""

import json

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


FREE_SHIPPING = "shipping = 0 if total >= 500 else 5"


def answer(old, new, path=WORKFLOW):
    edits = [{"path": path, "old": old, "new": new}]
    return json.dumps({"reason": "Large orders ship free.", "edits": edits, "wrong_evals": []})


def doubt(name, reason="Nothing ships free."):
    return json.dumps({"reason": reason, "edits": [], "wrong_evals": [name]})


GOOD = answer("shipping = 5", FREE_SHIPPING)


def wish(repo, model, **config):
    """A new eval that no hunk and no single repair can satisfy."""
    model.respond = GOOD
    return shop(repo, model, **config).write({"evals/w/huge.yaml": price_eval(500, 490)})


PROMPT = "Sort the ticket.\nBe brief.\nAnswer in English.\n"
CHANGED = "Sort the ticket, please.\nBe very brief.\nAnswer in French.\n"


def triage(repo, model, **config):
    model.respond = lambda request: "haut" if "French" in request.prompt else "high"
    repo.commit(
        {
            "evalbot.yaml": settings(model, **{"automatic": False} | config),
            "prompt.md": PROMPT,
            WORKFLOW: {"steps": {"s": {"kind": "llm", "prompt_file": "prompt.md"}}},
            "evals/w/e.yaml": {"step": "s", "expect": [{"path": "text", "equals": "high"}]},
        }
    )
    return repo.write({"prompt.md": CHANGED})
