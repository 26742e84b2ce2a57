"""A model repeats a secret without the name that gives it away."""

import gzip

import pytest

from tests.support.repos import settings

PASSWORD = "Tr0ub4dor-and-3"
LOGIN = {"password": PASSWORD}
EARLIER = {"kind": "tool", "tool": "vault.get"}
PLACES = {
    "an input": ("inputs.login", {}, {"inputs": {"login": LOGIN}}),
    "a long input": ("inputs.login", {}, {"inputs": {"notes": "word " * 1000, "login": LOGIN}}),
    "a default": ("inputs.login", {"login": LOGIN}, {}),
    "the trigger": ("trigger", {}, {"trigger": LOGIN}),
    "a fixture": ("steps.get.output", {}, {"steps": {"get": {"output": LOGIN}}}),
    "a stub": (
        "steps.get.output",
        {},
        {"step": None, "scope": "workflow", "stubs": {"vault.get": {"returns": LOGIN}}},
    ),
}


def stored(repo):
    files = (path for path in repo.root.glob(".evalbot/**/*") if path.is_file())
    return b"".join(
        gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        for path in files
    ).decode()


def run(repo, model, prompt, defaults, keys):
    steps = {"get": EARLIER, "s": {"kind": "llm", "prompt": prompt}}
    return repo.write(
        {
            "evalbot.yaml": settings(model),
            "workflows/w.yaml": {"inputs": defaults, "steps": steps},
            "evals/w/e.yaml": {"step": "s", "expect": [{"judge": "Is helpful"}]} | keys,
        }
    ).run()


@pytest.mark.parametrize("is_repeated", [True, False])
@pytest.mark.parametrize("place", [*PLACES, "the prompt"])
def test_it_is_neither_shown_nor_stored(repo, model, place, is_repeated):
    said = f"Type {PASSWORD} there" if is_repeated else "Type it there"
    verdict = f'{{"reason": "{said}", "pass": true, "score": 1}}'
    model.respond = lambda request: verdict if "Rubric:" in request.prompt else said
    if place in PLACES:
        path, defaults, keys = PLACES[place]
        ran = run(repo, model, f"Explain how to use {{{{ {path}.password }}}}", defaults, keys)
    else:
        ran = run(
            repo, model, f"The password is {PASSWORD}", {}, {"expect": [{"contains": "Type"}]}
        )
    assert ran.code == 0, ran.text
    assert PASSWORD not in ran.text + stored(repo)
    assert any(repo.root.glob(".evalbot/cache/*.json")) != is_repeated
