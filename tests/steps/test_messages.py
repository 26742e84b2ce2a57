"""`messages` on `llm` and `agent` steps."""

import base64

import pytest

from tests.support.model_server import ALL_FORMATS, UseTools
from tests.support.projects import one_step
from tests.support.repos import settings

PNG, PDF = b"\x89PNG\r\n\x1a\n\0one", b"%PDF-1.7\n\0two"
SUCCEEDS = {"step": "s", "expect": [{"status": "succeeded"}]}
FEW_SHOT = [
    {"role": "system", "content": "Sort {{ inputs.what }}."},
    {"role": "user", "content": "Late again"},
    {"role": "assistant", "content": "shipping"},
]


def write(repo, model, step, case=None, provider="openai", **more):
    served = {"default": {"provider": provider, "model": "fake", "base_url": model.url}}
    files = {
        "evalbot.yaml": settings(model, **more) | {"models": served},
        "workflows/w.yaml": {"steps": {"s": {"kind": "llm"} | step}},
        "evals/w/e.yaml": SUCCEEDS | (case or {}),
    }
    (repo.root / "scans").mkdir(exist_ok=True)
    # Its name says JPEG, as happens to screenshots.
    (repo.root / "scans/a.jpg").write_bytes(PNG)
    (repo.root / "scans/b.pdf").write_bytes(PDF)
    return repo.write(files)


def attaching(path):
    return {"messages": [{"role": "user", "content": {"file": path}}]}


def roles(request):
    return [message["role"] for message in request.messages if message["role"] != "system"]


@pytest.mark.parametrize("provider", ALL_FORMATS)
def test_examples_and_files_reach_the_model_in_every_format(repo, model, provider):
    shown = ["And this?", {"file": "scans/{{ inputs.scan }}"}, {"file": "scans/b.pdf"}]
    step = {"kind": "agent", "tools": ["find"], "system": "Be brief."}
    step["messages"] = [*FEW_SHOT, {"role": "user", "content": shown}]
    case = {"inputs": {"what": "tickets", "scan": "a.jpg"}, "stubs": {"find": [{"returns": 1}]}}
    model.respond = [UseTools(("find", {})), "billing"]
    ran = write(repo, model, step, case, provider, tools={"find": {}}).run()
    assert ran.only["outcome"] == "passed"
    first, second = model.requests
    assert first.system == "Be brief.\n\nSort tickets."
    assert roles(first) == ["user", "assistant", "user"]
    assert second.tool_answers == ["1"]
    for content in (base64.b64encode(PNG), base64.b64encode(PDF), b"png", b"shipping"):
        assert content in first.data


def test_an_expression_gives_the_history_as_data_and_the_prompt_follows(repo, model):
    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    history = [
        {"role": "user", "content": [{"type": "text", "text": "{{ 1 + 1 }}"}, picture]},
        {"role": "assistant", "content": "Yes?"},
    ]
    step = {"messages": "{{ inputs.history }}\n", "prompt": "Go on"}
    ran = write(repo, model, step, {"inputs": {"history": history}}).run()
    assert ran.only["outcome"] == "passed"
    assert model.requests[0].messages == [*history, {"role": "user", "content": "Go on"}]


@pytest.mark.parametrize(
    ("history", "reason"),
    [
        ("Hi", "not a list"),
        ([], "no message"),
        ([{"role": "tool", "content": "1"}], "message 1 of `messages` needs a `role`"),
        ([{"role": "user", "content": [{"file": "scans/b.pdf"}]}], "text as its `content`"),
    ],
)
def test_an_expression_that_gives_no_messages_fails_the_step(repo, model, history, reason):
    step = {"messages": "{{ inputs.history }}"}
    ran = write(repo, model, step, {"inputs": {"history": history}}).run()
    assert ran.only["outcome"] == "failed"
    assert reason in str(ran.only)
    assert model.requests == []


@pytest.mark.parametrize(
    ("step", "problem"),
    [
        (attaching("scans/c.png"), "`scans/c.png` does not exist"),
        (attaching("evalbot.yaml"), "is not a PNG"),
        (attaching("scans/lfs.png"), "Git LFS pointer"),
        ({"messages": [{"role": "assistant", "content": {"file": "a.png"}}]}, "only a `user`"),
        ({"messages": [{"role": "user", "content": "{{ input.a }}"}]}, "`input` is not defined"),
        ({"messages": [{"role": "user", "contnet": "Hi"}]}, "messages[0]: unknown key `contnet`"),
        ({"messages": [{"role": "user", "content": 42}]}, "content: must be text"),
        ({"messages": "chat.json"}, "a list of messages, or one expression"),
    ],
)
def test_a_mistake_is_named_with_its_line_before_anything_runs(repo, model, step, problem):
    write(repo, model, step).write({"scans/lfs.png": "version https://git-lfs.github.com/spec/v1"})
    ran = repo.run()
    [found] = ran.json["problems"]
    assert problem in found["message"]
    assert found["line"] > 2
    assert model.requests == []


def test_a_path_from_data_stays_among_the_files_that_the_step_depends_on(repo, model):
    write(repo, model, attaching("scans/{{ inputs.a }}"), {"inputs": {"a": "../other.pdf"}})
    (repo.root / "other.pdf").write_bytes(PDF)
    assert "is not among the files" in repo.run().only["reason"]


@pytest.mark.parametrize("path", ["scans/a.jpg", "scans/{{ inputs.a }}"])
def test_a_changed_picture_selects_the_step(repo, model, path):
    write(repo, model, attaching(path), {"inputs": {"a": "a.jpg"}} if "{" in path else {}).commit()
    (repo.root / "logo.png").write_bytes(PNG)
    repo.check()
    assert model.requests == []
    (repo.root / "scans/a.jpg").write_bytes(PNG + b"!")
    assert repo.check().only["outcome"] == "passed"


@pytest.mark.parametrize(
    ("messages", "before"), [(FEW_SHOT[1:], ["user", "assistant"]), ("{{ inputs.messages }}", [])]
)
def test_in_a_conversation_they_come_once_before_the_persons(repo, model, messages, before):
    case = {"scenario": {"turns": ["Hello", "More"]}}
    assert write(repo, model, {"messages": messages}, case).run().only["outcome"] == "passed"
    assert roles(model.requests[-1]) == [*before, "user", "assistant", "user"]


@pytest.mark.parametrize(
    ("prompt", "sent"),
    [
        ("{% if inputs.a %}{% set t = 'x' %}{% else %}{% set t = 'y' %}{% endif %}{{ t }}", "x"),
        ("{% for n in [1] %}{% if n %}{% set t %}z{% endset %}{{ t }}{% endif %}{% endfor %}", "z"),
        ("{% if not inputs.a %}{% set t = 'x' %}{% endif %}{{ t }}", None),
    ],
)
def test_a_template_may_set_a_name_inside_an_if(repo, model, prompt, sent):
    step = {"kind": "llm", "prompt": prompt}
    ran = one_step(repo, step, [{"equals": "ok"}], server=model, inputs={"a": True}).run()
    asked = [request.prompt for request in model.requests]
    assert (ran.code, asked) == ((0, [sent]) if sent else (3, [])), ran.text
