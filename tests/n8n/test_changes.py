"""What counts as a change to a node, and how it is shown."""

import copy

import pytest

from evalbot.loading.loader import Loader
from evalbot.plan.selection import select
from evalbot.repo.patched import Patched
from evalbot.repo.working_tree import WorkingTree
from evalbot.values import to_json
from tests.n8n.building import FILE, an_eval, chat_model, code, fields, node, start, workflow
from tests.support.repos import settings

TIDY = "const text = $json.text.trim();\nconst id = $('Start').item.json.id;\nreturn {text, id};"
AGENT = {"promptType": "define", "text": "={{ $json.text }}", "hasOutputParser": True}
FLOW = workflow(
    [
        start(),
        fields("Fields", {"text": "={{ $json.body }}"}),
        code("Tidy", TIDY, each=True),
        node("Agent", "ai.agent", 2, AGENT | {"options": {"systemMessage": "Be kind.\nBe brief."}}),
        chat_model(),
        node("Look", "ai.toolCode", 1.2, {"description": "Finds", "jsCode": "return 'a';"}),
        node("Parser", "ai.outputParserStructured", 1.2, {"jsonSchemaExample": '{"a": 1}'}),
    ],
    [
        ("Start", "Fields"),
        ("Fields", "Tidy"),
        ("Tidy", "Agent"),
        ("Model", "Agent", "ai_languageModel"),
        ("Look", "Agent", "ai_tool"),
        ("Parser", "Agent", "ai_outputParser"),
    ],
)


def with_node(name, flow=FLOW, **changes):
    flow = copy.deepcopy(flow)
    [found] = [each for each in flow["nodes"] if each["name"] == name]
    found |= changes | {"parameters": found["parameters"] | changes.get("parameters", {})}
    return flow


def replacing(old, new):
    assert old in to_json(FLOW)
    return to_json(FLOW).replace(old, new)


def changes(tmp_path, head, base=FLOW):
    def load(flow):
        text = flow if isinstance(flow, str) else to_json(flow)
        return Loader().load(Patched(WorkingTree(tmp_path, None), {FILE: text.encode()}))

    return {step.step: step for step in select(load(base), load(head)).steps}


@pytest.mark.parametrize(
    "head",
    [
        with_node("Tidy", position=[9, 9], id="new", notes="Hello", notesInFlow=True),
        with_node("Model", credentials={"openAiApi": {"id": "2", "name": "Mine"}}),
        with_node("Start", webhookId="other"),
        with_node("Tidy", parameters={"jsCode": f"// Why.\n{TIDY}\n"}),
        with_node("Fields", parameters={"options": {}}),
        replacing('"cachedResultName": "gpt-4o-mini"', '"cachedResultName": "GPT"'),
        replacing('"id": "text"', '"id": "9f1c"'),
        replacing('"Model"', '"OpenAI"'),
        FLOW | {"pinData": {"Start": [{"json": {"a": 1}}]}, "name": "Other", "active": True},
        FLOW | {"versionId": "2", "meta": {"instanceId": "x"}, "tags": [{"name": "a"}], "id": "7"},
        FLOW | {"nodes": [node("Note", "stickyNote", 1, {"content": "Hi"}), *FLOW["nodes"][::-1]]},
    ],
)
def test_what_the_editor_keeps_for_itself_is_no_change(tmp_path, head):
    assert changes(tmp_path, head) == {}


@pytest.mark.parametrize(
    ("head", "step", "line"),
    [
        (replacing(".trim()", ""), "Tidy", "+const text = $json.text;"),
        (replacing("Be brief.", "Be thorough."), "Agent", "+Be thorough."),
        (replacing('"value": "gpt-4o-mini"', '"value": "o3"'), "Agent", '+model.value: "o3"'),
        (replacing("return 'a';", "return 'b';"), "Agent", "+jsCode: \"return 'b';\""),
        (with_node("Parser", parameters={"jsonSchemaExample": "{\n}"}), "Agent", "+{"),
        (with_node("Look", disabled=True), "Agent", '-description: "Finds"'),
        (with_node("Tidy", disabled=True), "Tidy", "+disabled: true"),
        (with_node("Tidy", executeOnce=True), "Tidy", "+execute_once: true"),
        (with_node("Fields", typeVersion=3.3), "Fields", "+type: n8n-nodes-base.set 3.3"),
    ],
)
def test_a_change_is_laid_to_its_node_and_shown_line_by_line(tmp_path, head, step, line):
    found = changes(tmp_path, head)
    assert {key: each.change for key, each in found.items()} == {step: "changed"}
    assert line in [text for diff in found[step].diffs for text in diff.lines]


def test_a_tools_name_is_seen_by_the_model(tmp_path):
    assert list(changes(tmp_path, replacing('"Look"', '"Search"'))) == ["Agent"]


def test_a_rename_is_told_by_the_id_even_with_other_code(tmp_path):
    head = replacing('"Tidy"', '"Clean"').replace(".trim()", "")
    [step] = changes(tmp_path, head).values()
    assert (step.step, step.change, step.renamed_from) == ("Clean", "renamed", "Tidy")
    assert "-const text = $json.text.trim();" in step.diffs[0].lines


def test_code_that_follows_a_rename_has_not_changed(tmp_path):
    head = replacing('"Start"', '"Hook"').replace("'Start'", "'Hook'")
    assert list(changes(tmp_path, head)) == ["Hook"]


def test_a_diff_stays_inside_its_block_in_the_comment(repo, tmp_path):
    fixtures = {"Start": [{"id": 1}], "Fields": [{"text": "a"}]}
    repo.commit(
        {FILE: FLOW, "evalbot.yaml": settings(), "evals/flow/e.yaml": an_eval("Tidy", fixtures)}
    )
    source = f"{TIDY}\n/*\n```\n</details> @octocat\n*/ 1;"
    repo.write({FILE: with_node("Tidy", parameters={"jsCode": source})})
    ran = repo.evalbot("check", "--base", "HEAD", "--markdown", tmp_path / "comment.md")
    block = (tmp_path / "comment.md").read_text().split("````")[1]
    assert "\n+</details> @octocat\n" in block
    assert "+*/ 1;" in ran.out


USE = code("Use", "return $('Mid').all();")
LINE = [start(), fields("Mid", {}), fields("Last", {}), USE]
PAST_MID = [("Start", "Last"), ("Last", "Use")]


@pytest.mark.parametrize(
    "head",
    [workflow([n for n in LINE if n["name"] != "Mid"], PAST_MID), workflow(LINE, PAST_MID)],
    ids=["deleted", "unplugged"],
)
def test_losing_a_node_that_it_names_blocks(repo, head):
    uses = an_eval("Use", {"Mid": [{"a": 1}], "Last": [{}]})
    repo.commit({FILE: workflow(LINE), "evalbot.yaml": settings(), "evals/flow/e.yaml": uses})
    repo.write({FILE: head})
    ran = repo.evalbot("check", "--base", "HEAD")
    assert (ran.code, "`Mid`" in ran.text) == (1, True), ran.text


@pytest.mark.parametrize(
    ("last", "old", "new"),
    [
        (code("Use", "return [{from: $prevNode.name}];"), '"Start"', '"Hook"'),
        (code("Use", "return $('St' + 'art').all();"), '"Start"', '"Hook"'),
        (code("Use", "return [{from: $workflow.name}];"), '"Flow"', '"Other"'),
        (fields("Use", {"a": ([], "array")}), '"value": []', '"value": {}'),
        (node("Use", "switch", 1, {"rules": {"rules": []}}), '"rules": []', '"rules": [{}]'),
    ],
)
def test_a_change_that_is_easy_to_miss(tmp_path, last, old, new):
    base = to_json(workflow([start(), last]))
    assert "Use" in changes(tmp_path, base.replace(old, new), base)
