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
