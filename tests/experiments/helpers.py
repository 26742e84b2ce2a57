from tests.support.projects import one_step

ASK = {"kind": "llm", "prompt": "old {{ trigger.q }}"}
SAYS_OK = [{"path": "text", "equals": "ok"}]


def dataset(repo, model, count=2, expect=SAYS_OK, **keys):
    """The cases q0, q1… of one prompt, committed, with the prompt's variant in the folder `v`."""
    cases = [{"case_id": f"q{n}", "trigger": {"q": f"q{n}"}} for n in range(count)]
    one_step(repo, ASK, expect, server=model, cases=cases, **keys)
    repo.commit({"v/workflows/w.yaml": repo.read("workflows/w.yaml").replace("old", "new")})
    return repo


def ok_if_new(request):
    return "ok" if request.prompt.startswith("new") else "no"
