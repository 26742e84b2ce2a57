"""Code nodes' helpers, expressions, Set, IF and Switch."""

import pytest

from tests.n8n.building import (
    an_eval,
    branch,
    code,
    conditions,
    each_after_start,
    fields,
    node,
    outputs,
    replayed,
    start,
    workflow,
)
from tests.support.needs import docker_image

ITEMS = [{"n": 1, "tag": "Red"}, {"n": 2, "tag": "blue"}]


def values_of(repo, sources, items=ITEMS, **keys):
    """What each piece of JavaScript is in a Code node."""
    nodes = [code(source, f"return [{{value: {source}}}];") for source in sources]
    found = outputs(each_after_start(repo, nodes, items, **keys))
    return {name: o if isinstance(o, str) else o[0].get("value") for name, o in found.items()}


def test_the_common_helpers(repo):
    expected = {
        "$input.all().length": 2,
        "$input.last().json.n": 2,
        "$json.n + items[1].json.n": 3,
        "$('Start').first().json.tag": "Red",
        "$('Start').itemMatching(1).json.n": 2,
        "$('Start').isExecuted": True,
        "$node['Start'].json.n": 1,
        "$items('Start').length": 2,
        "$prevNode.name": "Start",
        "$env.REGION + $vars.tier": "eu1",
        "$getWorkflowStaticData('global').seen": 4,
        "new Date().toISOString()": "2025-03-01T12:00:00.000Z",
        "Buffer.from('hi').toString('base64')": "aGk=",
    }
    inputs = {"env": {"REGION": "eu"}, "vars": {"tier": 1}, "staticData": {"global": {"seen": 4}}}
    assert values_of(repo, expected, inputs=inputs, now="2025-03-01T12:00:00Z") == expected


def test_luxon_has_the_held_clock_and_the_workflows_zone(repo):
    expected = {
        "$now.toISO()": "2025-03-02T08:30:00.000+09:00",
        "$today.minus({days: 1}).toISODate()": "2025-03-01",
        "DateTime.fromISO('2025-01-31').plus(Duration.fromObject({months: 1})).day": 28,
    }
    sandbox, flow = {"mode": "docker", "image": docker_image()}, {"timezone": "Asia/Tokyo"}
    found = values_of(repo, expected, sandbox=sandbox, flow=flow, now="2025-03-01T23:30:00Z")
    assert found == expected


def test_what_evalbot_lacks_is_an_error_that_no_code_can_catch(repo):
    lacking = {
        "$input.params": "`$input.params`",
        "$('Start').context": "the `context` of a node that is not replayed as a loop",
        "this.helpers.getBinaryStream": "`this.helpers.getBinaryStream`",
        "this.getNodeParameter": "`this.getNodeParameter`",
        "this.$secrets": "`this.$secrets`",
        "$env.TOKEN": "`inputs: {env: {TOKEN: …}}`",
        "require('left-pad')": "the module `left-pad`",
    }
    nodes = [code(each, f"try {{ {each}; }} catch {{}}\nreturn [];") for each in lacking]
    in_expressions = {"$parameter.x": "`$parameter`", "$json.tag.toNothing()": "`.toNothing()`"}
    nodes += [fields(each, {"a": f"={{{{ {each} }}}}"}) for each in in_expressions]
    results = each_after_start(repo, nodes, ITEMS, expect=[{"status": "failed"}])
    for source, words in (lacking | in_expressions).items():
        assert results[source]["outcome"] == "error", source
        assert words in results[source]["reason"]


def test_other_nodes_are_fixtures_and_their_evals_are_errors(repo):
    python = node("Python", "code", 2, {"language": "python", "pythonCode": "return []"})
    flow = workflow([start(), node("Sheet", "editImage", 4), code("Use", "return items;"), python])
    evals = {
        "sheet": an_eval("Sheet", {"Start": [{}]}),
        "use": an_eval("Use", {"Sheet": ITEMS}),
        "python": an_eval("Python", {"Use": ITEMS}),
        "shape": an_eval("Use", {"Sheet": {"n": 1}}),
    }
    found = outputs(replayed(repo, flow, evals))
    assert found["use"] == ITEMS
    assert found["sheet"].startswith("error: `Sheet`")
    assert "add a stub to the eval: `stubs: {Sheet:" in found["sheet"]
    assert "`n8n-nodes-base.code` nodes in JavaScript only" in found["python"]
    assert found["shape"].startswith("error: the fixture does not fit: `Sheet` gives a list")


def test_a_failure_names_its_line_and_item(repo):
    source = "const n = $json.n;\nif (n > 1) throw new Error('too big');\nreturn {n};"
    nodes = [
        code("stops", source, each=True),
        code("goes on", source, each=True, onError="continueRegularOutput"),
        code("branches", source, each=True, onError="continueErrorOutput"),
    ]
    error = {"error": "too big [line 2]"}
    assert outputs(each_after_start(repo, nodes, ITEMS)) == {
        "stops": "failed: Error: too big (line 2, item 1)",
        "goes on": [{"n": 1}, error],
        "branches": {"success": [{"n": 1}], "error": [ITEMS[1] | error]},
    }


def test_http_requests_go_through_the_broker(repo):
    source = "return [await this.helpers.httpRequest({url: 'https://shop.test/' + $json.n})];"
    called = {"called": "http.request", "with": {"method": "GET", "url": "https://shop.test/1"}}
    fixtures = {"Start": ITEMS}
    evals = {
        "stubbed": an_eval(
            "Get", fixtures, [called], stubs={"http.request": {"returns": {"a": 1}}}
        ),
        "fails": an_eval("Get", fixtures, stubs={"http.request": {"fails": "429"}}),
        "held": an_eval("Get", fixtures, [called]),
    }
    found = outputs(replayed(repo, workflow([start(), code("Get", source)]), evals))
    assert found.pop("fails") == "failed: CallFailed: 429 (line 1)"
    assert found.pop("held").startswith("error: it sent `GET https://shop.test/1`, and no stub")
    assert found == {"stubbed": [{"a": 1}]}


def test_a_node_named_only_at_run_time_makes_the_eval_stale(repo):
    flow = workflow([start(), fields("Mid", {}), code("Use", "return $('St' + 'art').all();")])
    result = replayed(repo, flow, {"e": an_eval("Use", {"Mid": [{}]})})["e"]
    assert (result["fit"], result["missing"]) == ("stale", ["steps.Start"])


def test_set_converts_keeps_and_nests(repo):
    typed = {
        "count": ("={{ $json.n + '0' }}", "number"),
        "a.b": "={{ $json.tag.toTitleCase() }} #{{ $itemIndex }}",
        "gone": "={{ $json.x.y }}",
    }
    first_form = {"keepOnlySet": True, "values": {"number": [{"name": "m", "value": 3}]}}
    raw = {"mode": "raw", "jsonOutput": '={"all": {{ [$json.n] }} }'}
    nodes = [
        fields("typed", typed),
        fields("keeps", {"x": "y"}, includeOtherFields=True, include="except", excludeFields="tag"),
        fields("wrong", {"n": ("={{ $json.tag }}", "number")}),
        node("first", "set", 1, first_form),
        node("raw", "set", 3.4, raw),
    ]
    found = outputs(each_after_start(repo, nodes, ITEMS[1:]))
    assert found.pop("wrong").startswith("failed: the field `n` needs the type number")
    assert found == {
        "typed": [{"count": 20, "a": {"b": "Blue #0"}, "gone": None}],
        "keeps": [{"n": 2, "x": "y"}],
        "first": [{"m": 3}],
        "raw": [{"all": [2]}],
    }


def test_if_sends_each_item_one_way(repo):
    n, tag = "={{ $json.n }}", "={{ $json.tag }}"
    old = {"conditions": {"number": [{"value1": n, "operation": "larger", "value2": 1}]}}
    cases = {
        "gt": (branch("gt", (n, "number.gt", 1)), [2]),
        "case": (branch("case", (tag, "string.equals", "red")), []),
        "any case": (branch("any case", (tag, "string.equals", "red"), caseSensitive=False), [1]),
        "not": (branch("not", (tag, "string.notContains", "lu")), [1]),
        "or": (
            branch("or", (n, "number.lt", 2), (tag, "string.regex", "^b"), combinator="or"),
            [1, 2],
        ),
        "loose": (branch("loose", (n, "string.equals", "1"), typeValidation="loose"), [1]),
        "exists": (branch("exists", ("={{ $json.x }}", "string.notExists", "")), [1, 2]),
        "length": (branch("length", ("={{ [...$json.tag] }}", "array.lengthGt", 3)), [2]),
        "old": (node("old", "if", 1, old), [2]),
    }
    nodes = [each for each, _ in cases.values()] + [branch("strict", (n, "string.equals", "1"))]
    found = outputs(each_after_start(repo, nodes, ITEMS))
    assert found.pop("strict").startswith("failed: a condition needs the type string")
    for name, (_, passing) in cases.items():
        assert [item["n"] for item in found[name]["true"]] == passing, name
        assert len(found[name]["false"]) == 2 - len(passing)


def test_switch_names_its_outputs(repo):
    rules = [
        {"outputKey": "small", "conditions": conditions(("={{ $json.n }}", "number.lt", 2))},
        {"conditions": conditions(("={{ $json.n }}", "number.equals", 1))},
    ]
    every = {"allMatchingOutputs": True, "fallbackOutput": "extra"}
    computed = {"mode": "expression", "numberOutputs": 2, "output": "={{ $json.n % 2 }}"}
    nodes = [
        node("first", "switch", 3.2, {"rules": {"values": rules}}),
        node("every", "switch", 3.2, {"rules": {"values": rules}, "options": every}),
        node("computed", "switch", 3.2, computed),
    ]
    one, two = ITEMS
    assert outputs(each_after_start(repo, nodes, ITEMS)) == {
        "first": {"small": [one], "output1": []},
        "every": {"small": [one], "output1": [one], "fallback": [two]},
        "computed": {"output0": [two], "output1": [one]},
    }


@pytest.mark.parametrize(("least", "tags"), [(1, ["blue"]), (0, ["Red", "blue"])])
def test_a_whole_run_follows_items_back_through_a_branch(repo, least, tags):
    flow = workflow(
        [
            start(),
            fields("Numbers", {"n": ("={{ $json.n }}", "number")}),
            branch("Big?", ("={{ $json.n }}", "number.gt", least)),
            code("Tag", "return {tag: $('Start').item.json.tag};", each=True),
        ]
    )
    result = replayed(repo, flow, {"e": an_eval(None, {"Start": ITEMS})})["e"]
    assert result["output"] == [{"tag": tag} for tag in tags]


def test_without_docker_a_module_is_found_in_the_repository(repo):
    repo.write({"node_modules/answer/index.js": "module.exports = 42;"})
    assert values_of(repo, ["require('answer')"]) == {"require('answer')": 42}


def test_loosely_written_values_are_taken(repo):
    values = {"list": ("['a', \"b: 'c'\",]", "array"), "map": ("{a: 'say \"hi\"'}", "object")}
    nodes = [fields("Set", values), code("Code", "return {json: {a: 1}, extra: 2};")]
    assert outputs(each_after_start(repo, nodes, [{}])) == {
        "Set": [{"list": ["a", "b: 'c'"], "map": {"a": 'say "hi"'}}],
        "Code": [{"a": 1}],
    }
