"""A small repository, and changes to it."""

from tests.support.repos import settings


def workflow(code):
    return {"workflows/shop.yaml": {"steps": {"double": {"kind": "python", "code": code}}}}


def asking(prompt):
    """A second workflow, whose step asks a model."""
    return {
        "workflows/chat.yaml": {"steps": {"greet": {"kind": "llm", "prompt": prompt}}},
        "evals/chat/hello.yaml": {"step": "greet", "expect": [{"contains": "hello"}]},
    }


def below(folder, files):
    return {f"{folder}/{name}": content for name, content in files.items()}


BASE = workflow("return inputs['n'] * 2") | {
    "evalbot.yaml": settings(),
    "evals/shop/three.yaml": "step: double\ninputs: {n: 3}\nexpect:\n  - equals: 6\n",
}
BROKEN = workflow("return inputs['n'] * 3")
HARMLESS = workflow("return inputs['n'] + inputs['n']")
UNRELATED = {"README.md": "A shop.\n"}


def rules(*lines, key="price"):
    """A step whose code has a line for each rule, as people write it."""
    code = "".join(f"      {line}\n" for line in ("total = inputs['n']", *lines, "return total"))
    return {"workflows/till.yaml": f"steps:\n  {key}:\n    kind: python\n    code: |\n{code}"}


TILL = rules("total += 1") | {
    "evals/till/one.yaml": "step: price\ninputs: {n: 1}\nexpect: [equals: 2]"
}


def answer_to(github, event):
    mark = f":answer:{event.payload['comment']['id']} -->"
    answers = [c["body"] for c in github.comments if mark in c["body"]]
    assert len(answers) <= 1
    return "".join(answers)


def report_on(github, number=7):
    own = (c["body"] for c in github.comments if c["number"] == number)
    [body] = (body for body in own if body.startswith("<!-- evalbot -->"))
    return body


def state_of(github, number=7):
    return (github.status(github.head(number)) or {}).get("state")
