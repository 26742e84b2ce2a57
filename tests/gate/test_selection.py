import pytest

from tests.support.repos import settings

W, S = "workflows/w.yaml", "evalbot.yaml"
FILES = {
    S: """
        models:
          default: {model: m, base_url: "http://127.0.0.1:1/v1", price: {input: 1, output: 1}}
          judge: {model: j, base_url: "http://127.0.0.1:1/v1"}
        tools:
          post: {description: Posts}
          look: {description: Looks}
        sandbox: {mode: local, setup_files: [requirements.txt]}
    """,
    W: """
        inputs: {team: support, limit: 3}
        steps:
          ask:
            kind: llm
            description: Asks
            prompt: Hello {{ inputs.team }} {{ artifacts.tone }}
            schema: {properties: {why: {}, answer: {}}}
          count:
            kind: python
            code: return inputs["limit"]
          shape:
            kind: javascript
            code: |
              return tools.call("look", {a: steps.count.output});
          notify:
            kind: agent
            if: steps.count.output
            prompt_file: prompts/notify.md
            tools: [post]
    """,
    "prompts/notify.md": "Tell them\n",
    "artifacts/tone.md": "kind",
    "artifacts/unread.md": "x",
    "requirements.txt": "a==1",
    "evals/w/ask.yaml": "step: ask\nexpect: [{contains: a}]",
    "evals/w/count.yaml": "step: count\nexpect: [{equals: 3}, {min: 1}]",
    "evals/w/judged.yaml": "step: count\nexpect: [{judge: Is small}]",
    "evals/w/shape.yaml": "step: shape\nsteps: {count: {output: 1}}\nexpect: [{called: look}]",
    "evals/w/notify.yaml": "step: notify\nexpect: [{called: post}]",
}
WHOLE = {"evals/w/whole.yaml": "scope: workflow\nexpect: [{used_step: notify}]"}


@pytest.fixture
def project(repo):
    repo.commit(FILES)
    return repo


def planned(repo):
    return repo.check("--dry-run")


def changes(ran):
    return {step["step"]: step["change"] for step in ran.json["steps"]}


@pytest.mark.parametrize(
    ("path", "old", "new", "steps"),
    [
        ("prompts/notify.md", "them", "all", ["notify"]),
        ("artifacts/tone.md", "kind", "curt", ["ask"]),
        ("requirements.txt", "1", "2", ["count", "shape"]),
        (W, "team: support", "team: sales", ["ask"]),
        (W, "limit: 3", "limit: 4", ["count"]),
        (W, "why: {}, answer: {}", "answer: {}, why: {}", ["ask"]),
        (W, "{a: steps", "{b: steps", ["shape"]),
        (W, "return tools", "return\n      tools", ["shape"]),
        (W, "description: Asks", "model: other", ["ask"]),
        (S, "model: m,", "model: n,", ["ask", "notify"]),
        (S, "Posts", "Sends", ["notify"]),
        (S, "Looks", "Finds", ["shape"]),
        (S, "mode: local", "image: other", ["count", "shape"]),
    ],
)
def test_a_change_selects_the_steps_that_it_bears_on(project, path, old, new, steps):
    ran = planned(project.replace(path, old, new))
    assert changes(ran) == dict.fromkeys(steps, "changed")
    assert [step["because"] for step in ran.json["steps"]] == [[path]] * len(steps)
    assert sorted({result["step"] for result in ran.json["evals"]}) == sorted(steps)


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        (W, "steps:\n", "# A comment\n\nsteps:\n"),
        (W, "Asks", "Asks nicely"),
        (W, "kind: llm\n    description: Asks", "description: Asks\n    kind: 'llm'"),
        (W, "{{ inputs.team }}", "{{inputs.team}}{#why#}"),
        (W, 'inputs["limit"]', "(inputs['limit'])"),
        (W, "return tools.call(", "/* why */ return tools . call( "),
        (W, "prompt_file: prompts/notify.md", "prompt: Tell them"),
        (W, "tools: [post]", "tools: [post]\n    max_turns: 10"),
        (W, "if: steps.count.output", "if: '{{ steps.count.output }}'"),
        (S, "input: 1", "input: 2"),
        (S, "mode: local", "mode: auto"),
        ("artifacts/unread.md", "x", "y"),
        ("evals/w/ask.yaml", "step:", "description: Why\ntags: [a]\nstep:"),
        ("evals/w/count.yaml", "{min: 1}", "{name: positive, min: 1}"),
    ],
)
def test_what_cannot_change_behaviour_selects_nothing(project, path, old, new):
    project.commit(WHOLE)
    ran = project.replace(path, old, new).check()
    assert (ran.code, ran.json["steps"], ran.json["evals"], ran.json["weakened"]) == (0, [], [], [])
    assert "Nothing to test" in project.evalbot("check", "--base", "HEAD").out


def test_a_new_judge_selects_the_evals_that_it_judges(project):
    ran = planned(project.replace(S, "model: j", "model: k"))
    assert (changes(ran), list(ran.evals)) == ({}, ["judged"])


def test_the_readers_of_a_changed_step_are_named(project):
    [step] = planned(project.replace(W, "limit: 3", "limit: 4")).json["steps"]
    assert step["read_by"] == ["shape", "notify"]


def test_a_rename_orphans_its_evals_and_names_the_new_key(project):
    ran = project.replace(W, "  ask:", "  greet:").check()
    assert (ran.code, changes(ran)) == (1, {"greet": "renamed"})
    assert (ran.only["fit"], ran.only["blocks"]) == ("orphaned", True)
    assert "step: greet" in ran.only["reason"]


def test_a_step_that_still_reads_a_renamed_one_is_stale(project):
    project.replace(W, "  count:", "  tally:").write({"evals/w/judged.yaml": None})
    ran = project.replace("evals/w/count.yaml", "count", "tally").check()
    assert (ran.evals["shape"]["fit"], ran.evals["shape"]["blocks"]) == ("stale", True)
    assert ran.evals["count"]["verdict"] == "passed"


def test_a_changed_condition_is_covered_only_by_a_workflow_eval(project):
    ran = planned(project.replace(W, "if: steps", "if: not steps"))
    assert [(gap["step"], "`if`" in gap["why"]) for gap in ran.json["uncovered"]] == [
        ("notify", True)
    ]
    ran = planned(project.write(WHOLE))
    assert (ran.json["uncovered"], sorted(ran.evals)) == ([], ["notify", "whole"])


def test_a_step_that_a_workflow_eval_skips_is_uncovered(repo):
    steps = {"a": {"kind": "tool", "tool": "t"}, "b": {"kind": "tool", "tool": "t", "if": False}}
    whole = "scope: workflow\nexpect: [{used_step: a}]"
    repo.commit({S: settings(), W: {"steps": steps}, "evals/w/whole.yaml": whole})
    ran = repo.write({W: {"steps": steps | {"b": steps["b"] | {"tool": "u"}}}}).check()
    assert (ran.only["verdict"], [gap["step"] for gap in ran.json["uncovered"]]) == (
        "passed",
        ["b"],
    )


@pytest.mark.parametrize(
    ("text", "how"),
    [
        (None, "deleted"),
        ("step: count\nenabled: false\nexpect: [{equals: 3}, {min: 1}]", "turned off"),
        ("step: count\ndraft: true\nexpect: [{equals: 3}, {min: 1}]", "made a draft"),
        ("step: count\nexpect: [{equals: 3}]", "check removed"),
        ("step: count\nexpect: [{equals: 3}, {min: 0}]", "check altered"),
        (
            "step: count\nmin_pass_rate: .5\nexpect: [{equals: 3}, {min: 1}]",
            "min_pass_rate lowered",
        ),
        ("step: count\nexpect: [{min: 1}, {equals: 3}, {max: 9}]", None),
    ],
)
def test_a_weakened_eval_is_named_and_does_not_block(project, text, how):
    ran = project.write({"evals/w/count.yaml": text}).check()
    assert [(w["id"], w["how"]) for w in ran.json["weakened"]] == [("w/count", how)] * bool(how)
    assert ran.code == 0


def test_moving_an_eval_does_not_weaken_it(project):
    project.git("mv", "evals/w/count.yaml", "evals/w/counting.yaml")
    ran = project.check()
    assert (ran.json["weakened"], ran.only["verdict"]) == ([], "passed")


def test_a_deleted_prompt_file_is_invalid_and_the_comment_says_so(project):
    ran = project.write({"prompts/notify.md": None}).check("--markdown", "comment.md")
    assert ran.code == 2
    assert "`prompts/notify.md` does not exist" in project.read("comment.md")


@pytest.mark.parametrize("name", ["new", "new.json", "new.yaml.txt", "new.yam"])
def test_an_eval_under_another_ending_is_not_passed_over_in_silence(repo, name):
    written = {"step": "s", "expect": [{"equals": 5}]}
    workflow = {"steps": {"s": {"kind": "python", "code": "return 1"}}}
    repo.commit({"workflows/w.yaml": workflow, "evals/w/rows.json": [written]})
    text = written if name.endswith("json") else "step: s\nexpect: [{equals: 5}]"
    [warning] = repo.write({f"evals/w/{name}": text}).check().json["warnings"]
    assert warning.startswith(f"evals/w/{name}:1: looks like an eval")
