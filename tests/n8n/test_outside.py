"""Nodes that touch the outside: what they would have sent, and what they make of a stub."""

import pytest

from tests.n8n.building import FILE, an_eval, code, fields, node, replayed, start, workflow
from tests.support.repos import settings

ONE, TWO = [{"n": 1}], [{"n": 1}, {"n": 2}]
URL = "https://shop.test/orders"


def alone(repo, each, stubs=None, items=ONE):
    case = an_eval(each["name"], {"Start": items}, **({"stubs": stubs} if stubs else {}))
    return replayed(repo, workflow([start(), each]), {"e": case})["e"]


def sent(result):
    return [call["args"] for call in result["calls"]]


def request(version=4.2, **parameters):
    return node("Get", "httpRequest", version, {"url": URL} | parameters)


def rows(key="parameters", **values):
    return {key: [{"name": name, "value": value} for name, value in values.items()]}


def answering(*stubs):
    return {"http.request": list(stubs)}


def reading(**options):
    return {"response": {"response": options}}


POST = {"method": "POST", "sendBody": True}
FIELDS = rows(**{"a.b": "={{ $json.n }}", "gone": "={{ $json.lacking }}"})


@pytest.mark.parametrize(
    ("each", "wanted"),
    [
        (request(**POST, bodyParameters=FIELDS), {"method": "POST", "body": {"a": {"b": 1}}}),
        (request(3, **POST, bodyParameters=FIELDS), {"body": {"a.b": 1}}),
        (
            request(**POST, contentType="form-urlencoded", bodyParameters=FIELDS),
            {"body": {"a.b": "1"}},
        ),
        (
            request(**POST, contentType="multipart-form-data", bodyParameters=FIELDS),
            {"body": {"a.b": "1"}},
        ),
        (
            request(**POST, specifyBody="json", jsonBody='={"n": {{ $json.n }}}'),
            {"body": {"n": 1}},
        ),
        (
            request(**POST, contentType="raw", rawContentType="text/xml", body="<a/>"),
            {"body": "<a/>", "headers": {"content-type": "text/xml"}},
        ),
        (request(method="POST", bodyParameters=FIELDS), {"body": None}),
        (
            request(url=f"{URL}?a=1", sendQuery=True, queryParameters=rows(b="={{ [1, 2] }}")),
            {"url": URL, "query": {"a": "1", "b[]": ["1", "2"]}},
        ),
        (
            request(sendHeaders=True, headerParameters=rows(Authorization="Bearer abc", Lang="de")),
            {"headers": {"authorization": "[redacted]", "lang": "de"}},
        ),
        (
            request(1, requestMethod="PUT", bodyParametersUi=rows("parameter", a="={{ $json.n }}")),
            {"method": "PUT", "body": {"a": 1}},
        ),
        (request(2, jsonParameters=True, queryParametersJson='{"a": 1}'), {"query": {"a": "1"}}),
    ],
)
def test_the_request_that_is_sent(repo, each, wanted):
    [args] = sent(alone(repo, each, answering({"returns": {}})))
    assert {key: args[key] for key in wanted} == wanted


@pytest.mark.parametrize(
    ("each", "stub", "output"),
    [
        (request(), {"returns": TWO}, TWO),
        (request(), {"returns": "<p>"}, [{"data": "<p>"}]),
        (request(), {"status": 204}, [{}]),
        (request(options=reading(neverError=True)), {"status": 404, "returns": ONE}, ONE),
        (
            request(options=reading(responseFormat="text", outputPropertyName="page")),
            {"returns": {"a": 1}},
            [{"page": '{"a": 1}'}],
        ),
        (request(2, options={"splitIntoItems": True}), {"returns": TWO}, TWO),
    ],
)
def test_the_items_of_a_response(repo, each, stub, output):
    assert alone(repo, each, answering(stub))["output"] == output


def test_a_bad_status_fails_the_node_after_all_requests_or_leaves_by_the_error_output(repo):
    stubs = answering({"status": 404, "returns": {"why": "no"}}, {"returns": {"ok": 1}})
    failed = alone(repo, request(), stubs, TWO)
    assert (failed["reason"], len(sent(failed))) == ('the response is 404 - {"why": "no"}', 2)
    output = alone(repo, request() | {"onError": "continueErrorOutput"}, stubs, TWO)["output"]
    [wrong] = output["error"]
    assert (output["success"], wrong["n"], wrong["error"]["status"]) == ([{"ok": 1}], 1, 404)


@pytest.mark.parametrize(
    ("stub", "description"),
    [
        ({"status": 400, "returns": {"errors": [{"msg": "No id"}, "Late"]}}, "No id | Late"),
        ({"status": 400, "returns": {"n": 1}}, '400 - {"n": 1}'),
        ({"fails": "Refused\nNo id"}, "No id"),
    ],
)
def test_with_a_services_credential_an_error_has_a_description_and_no_status(
    repo, stub, description
):
    each = request(authentication="predefinedCredentialType") | {"onError": "continueRegularOutput"}
    [item] = alone(repo, each, answering(stub))["output"]
    assert item["error"].keys() == {"message", "timestamp", "name", "description", "context"}
    assert (item["error"]["name"], item["error"]["description"]) == ("NodeApiError", description)


def test_a_request_without_a_stub_is_an_error_even_where_the_node_goes_on(repo):
    result = alone(repo, request(**POST) | {"onError": "continueRegularOutput"})
    assert result["outcome"] == "error"
    assert f'{{when: {{method: POST, url: "{URL}"}}' in result["reason"]


@pytest.mark.parametrize(("version", "count"), [(4.2, 2), (3, 1)])
def test_redirects_are_followed_since_version_4(repo, version, count):
    stubs = answering({"status": 302, "headers": {"location": "/new"}}, {"returns": {}})
    urls = [args["url"] for args in sent(alone(repo, request(version), stubs))]
    assert urls == [URL, "https://shop.test/new"][:count]


def test_pages(repo):
    paging = {"parameters": rows(page="={{ $pageCount + $json.n }}")}
    each = request(options={"pagination": {"pagination": paging}})
    result = alone(repo, each, answering({"returns": TWO}, {"returns": ONE}, {"returns": []}))
    assert result["output"] == TWO + ONE
    assert [args["query"]["page"] for args in sent(result)] == ["1", "2", "3"]
    assert "the same page" in alone(repo, each, answering({"returns": ONE}))["reason"]

    paging = {
        "paginationMode": "responseContainsNextURL",
        "nextURL": "={{ $response.body.next }}",
        "paginationCompleteWhen": "other",
        "completeExpression": "={{ !$response.body.next }}",
    }
    stubs = answering({"returns": {"next": f"{URL}/2"}}, {"returns": {}})
    result = alone(repo, request(options={"pagination": {"pagination": paging}}), stubs)
    assert [args["url"] for args in sent(result)] == [URL, f"{URL}/2"]


def test_code_sends_requests_of_the_same_shape(repo):
    source = f"""
        const options = {{method: 'post', url: '{URL}', qs: {{a: 1}}, body: {{b: 2}}}};
        const {{statusCode}} = await helpers.httpRequest({{...options, returnFullResponse: true}});
        const refused = await helpers.httpRequest(options).catch((error) => error.status);
        return {{statusCode, refused, text: await helpers.request('{URL}')}};"""
    stubs = answering({"status": 201}, {"status": 404}, {"returns": [1]})
    result = alone(repo, code("Get", source), stubs)
    assert result["output"] == [{"statusCode": 201, "refused": 404, "text": "[1]"}]
    assert (sent(result)[0]["query"], sent(result)[0]["body"]) == ({"a": "1"}, {"b": 2})


def slack(name="Tell the team", text="=Order {{ $json.n }}"):
    channel = {"__rl": True, "mode": "list", "value": "C1", "cachedResultName": "orders"}
    return node(name, "slack", 2.2, {"channelId": channel, "text": text, "otherOptions": {}})


def test_a_service_is_called_for_each_item(repo):
    result = alone(repo, slack(), items=TWO)
    assert [call["tool"] for call in result["calls"]] == ["Tell_the_team"] * 2
    assert sent(result) == [{"channelId": "C1", "text": f"Order {n}"} for n in (1, 2)]
    assert result["output"] == [{"ok": True, "stubbed": True}] * 2
    assert alone(repo, slack(), {"Tell_the_team": {"returns": TWO}})["output"] == TWO


def test_what_needs_a_stub_and_what_cannot_have_one(repo):
    keyed = {"credentials": {"api": {"id": "1"}}}
    community = {"type": "n8n-nodes-pdf.pdf"}
    nodes = {
        "passed": [
            node("a", "googleSheets", 4, {"operation": "appendOrUpdate"}),
            node("b", "postgres", 2, {"operation": "executeQuery", "query": "DELETE FROM a"}),
            node("c", "webflow", 2, {"operation": "create"}, **keyed),
        ],
        "add a stub": [
            node("d", "googleSheets", 4, **keyed),
            node("e", "telegram", 1, {"resource": "file"}),
            node("f", "slack", 2, {"operation": "sendAndWait"}),
            node("g", "mySql", 2, {"operation": "executeQuery", "query": "insert a returning id"}),
            node("h", "x", 1, {"operation": "create"}) | community,
            node("i", "newInNextRelease", 1, {"operation": "remove"}),
            node("j", "ai.openAi", 1.8, {"resource": "image"}),
            node("k", "editImage", 1, {"operation": "create"}),
            node("l", "jwt", 1, **keyed),
        ],
        "does not run nodes of the type": [node("m", "debugHelper")],
    }
    every = [each for group in nodes.values() for each in group]
    flow = workflow([start(), *every], [("Start", each["name"]) for each in every])
    results = replayed(repo, flow, {e["name"]: an_eval(e["name"], {"Start": ONE}) for e in every})
    for said, group in nodes.items():
        for result in (results[each["name"]] for each in group):
            assert said in (result["reason"] or result["outcome"]), result["step"]


def test_nodes_whose_names_differ_only_in_signs_or_script_are_told_apart(repo):
    nodes = [start(), slack("Slack ✅"), slack("Slack ❌"), slack("发送 消息")]
    result = replayed(repo, workflow(nodes), {"e": an_eval(None, {"Start": ONE})})["e"]
    assert [call["tool"] for call in result["calls"]] == ["Slack ✅", "Slack ❌", "发送_消息"]


def test_the_webhooks_caller_gets_the_first_response(repo):
    refuse = {"respondWith": "json", "responseBody": "={{ {n: $json.n} }}"}
    nodes = [
        node("No", "respondToWebhook", 1.1, refuse | {"options": {"responseCode": 400}}),
        node("Yes", "respondToWebhook", 1.1),
    ]
    evals = {"all": an_eval(None, {"Start": TWO}), "yes": an_eval("Yes", {"No": TWO})}
    results = replayed(repo, workflow([start(), *nodes]), evals)
    assert sent(results["all"]) == [{"status": 400, "headers": {}, "body": {"n": 1}}]
    assert results["all"]["output"] == TWO
    assert sent(results["yes"]) == [{"status": 200, "headers": {}, "body": {"n": 1}}]


@pytest.mark.parametrize(
    ("check", "shown_by"),
    [
        ({"path": "[0].ok", "equals": True}, []),
        ({"called": "Tell_the_team"}, []),
        ({"called": "Tell_the_team", "with": {"text": "Another"}}, ["flow/e"]),
    ],
)
def test_only_a_check_of_its_call_shows_a_change_to_a_service(repo, check, shown_by):
    files = {
        "evals/flow/e.yaml": an_eval(None, {"Start": ONE}, [check]),
        "evalbot.yaml": settings(),
    }
    repo.commit(files | {FILE: workflow([start(), slack()])})
    repo.write({FILE: workflow([start(), slack(text="Another")])})
    [evidence] = repo.check("--no-fix").json["evidence"]
    assert evidence["shown_by"] == shown_by


def two_requests(url=URL, **more):
    log = node("Log", "httpRequest", 4.2, {"url": "https://log.test/"})
    return workflow([start(), log, request(url=url) | more])


@pytest.mark.parametrize(
    ("changed", "check", "is_shown"),
    [
        ({"url": f"{URL}/new"}, {}, False),
        ({"url": f"{URL}/new"}, {"with": {"url": "https://shop.test/*"}}, False),
        ({"url": f"{URL}/new"}, {"with": {"url": f"{URL}/new"}}, True),
        ({"executeOnce": True}, {"with": {"url": "https://log.test/"}}, False),
        ({"executeOnce": True}, {"with": {"url": URL}}, True),
    ],
)
def test_a_check_shows_only_the_request_that_it_looks_at(repo, changed, check, is_shown):
    case = an_eval(None, {"Start": ONE}, [{"called": "http.request"} | check])
    case["stubs"] = answering({"returns": {}})
    repo.commit({"evals/flow/e.yaml": case, "evalbot.yaml": settings(), FILE: two_requests()})
    ran = repo.write({FILE: two_requests(**changed)}).check("--no-fix")
    assert ran.evals["e"]["outcome"] == "passed"
    assert [step["step"] for step in ran.json["uncovered"]] == ([] if is_shown else ["Get"])


def test_a_check_that_another_node_satisfies_does_not_show_a_new_one(repo):
    case = an_eval(None, {"Start": ONE}, [{"called": "http.request"}])
    case["stubs"] = answering({"returns": {}})
    before = workflow(two_requests()["nodes"][:2])
    repo.commit({"evals/flow/e.yaml": case, "evalbot.yaml": settings(), FILE: before})
    ran = repo.write({FILE: two_requests()}).check("--no-fix")
    assert {step["step"] for step in ran.json["uncovered"]} == {"Get"}


@pytest.mark.parametrize(
    ("check", "stub", "uncovered"),
    [
        ({"path": "[0].ok", "equals": True}, {}, ["Build"]),
        ({"path": "[0].ok", "equals": True}, {"when": {"url": f"{URL}/new"}}, []),
        ({"called": "http.request", "with": {"url": f"{URL}/new"}}, {}, []),
    ],
)
def test_a_stubs_answer_does_not_show_the_node_that_built_the_request(repo, check, stub, uncovered):
    def flow(url):
        return workflow([start(), fields("Build", {"url": url}), request(url="={{ $json.url }}")])

    case = an_eval(None, {"Start": ONE}, [check], stubs=answering(stub | {"returns": {"ok": True}}))
    repo.commit({"evals/flow/e.yaml": case, "evalbot.yaml": settings(), FILE: flow(URL)})
    ran = repo.write({FILE: flow(f"{URL}/new")}).check("--no-fix")
    assert ran.evals["e"]["outcome"] == "passed"
    assert [step["step"] for step in ran.json["uncovered"]] == uncovered


@pytest.mark.parametrize(
    ("before", "after", "unreplayed"),
    [
        (request(authentication="genericCredentialType"), request(), ["`authentication`"]),
        (request(authentication="none"), request(), []),
        (request(), request(options={"timeout": 1}), ["`options.timeout`"]),
        (node("Get", "wait", 1.1), node("Get", "wait", 1.1, {"amount": 9}), ["how long it waits"]),
    ],
)
def test_no_eval_covers_a_setting_that_a_replay_passes_over(repo, before, after, unreplayed):
    case = an_eval(None, {"Start": ONE}, [{"equals": ONE}], stubs=answering({"returns": ONE}))
    files = {"evals/flow/e.yaml": case, "evalbot.yaml": settings()}
    repo.commit(files | {FILE: workflow([start(), before])})
    evidence = repo.write({FILE: workflow([start(), after])}).check("--no-fix").json["evidence"]
    assert [one["name"] for one in evidence if one["kind"] == "unreplayed"] == unreplayed
