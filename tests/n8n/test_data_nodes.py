"""Merge, the nodes that work on the list of items, dates, waiting and stopping."""

import pytest

from tests.n8n.building import (
    an_eval,
    branch,
    code,
    each_after_start,
    fields,
    node,
    outputs,
    replayed,
    start,
    workflow,
)
from tests.support.needs import docker_image

PEOPLE = [{"id": 1, "name": "Ada", "at": {"city": "Rome"}}, {"id": 2, "name": "bob"}]
ORDERS = [{"id": 1, "name": "", "at": {"zip": 7}}, {"id": "2"}, {"id": 3}]
ADA = {"id": 1, "name": "", "at": {"city": "Rome", "zip": 7}}


def into_inputs(flow, target, *sources):
    for index, source in enumerate(sources):
        name, output = source if isinstance(source, tuple) else (source, 0)
        ends = flow["connections"].setdefault(name, {"main": []})["main"]
        ends += [[] for _ in range(output + 1 - len(ends))]
        ends[output].append({"node": target, "type": "main", "index": index})
    return flow


def agree(found, cases):
    """A text that is expected is part of how the node ended."""
    for index, (*case, expected) in enumerate(cases):
        given = found[f"N{index}"]
        assert expected in given if isinstance(expected, str) else given == expected, case


def check_each(repo, items, *cases, **keys):
    """Each case is a type, its version, its parameters and what it gives."""
    nodes = [node(f"N{index}", *case[:3]) for index, case in enumerate(cases)]
    agree(outputs(each_after_start(repo, nodes, items, **keys)), cases)


def check_merges(repo, first, second, *cases):
    nodes = [node(f"N{index}", "merge", *case[:2]) for index, case in enumerate(cases)]
    flow = workflow([start("A"), start("B"), *nodes], [])
    for each in nodes:
        into_inputs(flow, each["name"], "A", "B")
    evals = {each["name"]: an_eval(each["name"], {"A": first, "B": second}) for each in nodes}
    agree(outputs(replayed(repo, flow, evals)), cases)


def clash(**values):
    return {"options": {"clashHandling": {"values": values}}}


def test_merge_joins_by_fields(repo):
    by_id = {"mode": "combine", "fieldsToMatchString": "id"}
    old = {"mode": "combine", "mergeByFields": {"values": [{"field1": "id", "field2": "id"}]}}
    fuzzy = {"options": {"fuzzyCompare": True}}
    marked = [PEOPLE[1] | {"_source": "input1"}, *(o | {"_source": "input2"} for o in ORDERS[1:])]
    suffixed = {f"{k}_{n}": v for n, i in ((1, PEOPLE[0]), (2, ORDERS[0])) for k, v in i.items()}
    check_merges(
        repo,
        PEOPLE,
        ORDERS,
        (3, by_id, [ADA]),
        (2.1, old, [ADA]),
        (3, by_id | fuzzy, [ADA, {"id": "2", "name": "bob"}]),
        (3, by_id | {"outputDataFrom": "input1"}, PEOPLE[:1]),
        (3, by_id | {"joinMode": "keepNonMatches"}, marked),
        (3, by_id | {"joinMode": "keepEverything"}, [ADA, PEOPLE[1], *ORDERS[1:]]),
        (3, by_id | {"joinMode": "enrichInput1"}, [ADA, PEOPLE[1]]),
        (3, by_id | {"joinMode": "enrichInput2"}, [ADA | {"name": "Ada"}, *ORDERS[1:]]),
        (3, by_id | clash(resolveClash="addSuffix"), [suffixed]),
        (3, by_id | clash(resolveClash="preferLast", mergeMode="shallowMerge"), ORDERS[:1]),
        (3, by_id | clash(resolveClash="preferLast", overrideEmpty=True), [ADA | {"name": "Ada"}]),
        (3, {"mode": "combine"}, "a field to match on has no name"),
        (2, old | {"mergeByFields": {"values": [{"field1": "id", "field2": "x"}]}}, "input 2 has"),
    )


def test_the_other_modes_of_merge(repo):
    a, b, c = {"a": 1, "k": 1}, {"b": 1, "k": "1"}, {"b": 2}
    by_position = {"mode": "combine", "combineBy": "combineByPosition"}
    keys = {"propertyName1": "k", "propertyName2": "k"}
    check_merges(
        repo,
        [a],
        [b, c],
        (3.2, {}, [a, b, c]),
        (3, by_position, [a | b]),
        (3, by_position | {"options": {"includeUnpaired": True}}, [a | b, c]),
        (3, by_position | clash(resolveClash="preferInput1"), [b | a]),
        (3, {"mode": "combine", "combineBy": "combineAll"}, [a | b, a | c]),
        (3, {"mode": "chooseBranch", "useDataOfInput": 2}, [b, c]),
        (3, {"mode": "chooseBranch", "useDataOfInput": 3}, "it has no input 3"),
        (2.1, {"mode": "chooseBranch", "output": "empty"}, [{}]),
        (2.1, {"mode": "combine", "combinationMode": "multiplex"}, [a | b, a | c]),
        (1, {"mode": "mergeByIndex", "join": "outer"}, [a | b, c]),
        (1, {"mode": "mergeByKey"} | keys, [b | a]),
        (1, {"mode": "removeKeyMatches"} | keys, []),
        (1, {"mode": "passThrough"}, [a]),
        (3, {"mode": "combineBySql"}, "error: `N13` cannot be replayed: evalbot lacks the mode"),
        (3, {"options": {"later": 1}}, "evalbot lacks the option `later`"),
        (3, {"mode": "zip"}, "error: the node uses the mode `zip`"),
    )


@pytest.mark.parametrize(("mode", "ran"), [("append", True), ("chooseBranch", False)])
def test_merge_makes_do_with_one_input_unless_it_waits_for_both(repo, mode, ran):
    nodes = [start(), branch("If", ("={{ $json.n }}", "number.gt", 0))]
    nodes += [node("Merge", "merge", 3, {"mode": mode})]
    flow = workflow(nodes, [("Start", "If")], settings={"executionOrder": "v1"})
    into_inputs(flow, "Merge", ("If", 0), ("If", 1))
    result = replayed(repo, flow, {"e": an_eval(None, {"Start": [{"n": 1}]})})["e"]
    assert result["output"] == ([{"n": 1}] if ran else {"true": [{"n": 1}], "false": []})


@pytest.mark.parametrize("order", ["v0", "v1"])
def test_items_keep_their_links_through_split_sort_and_merge(repo, order):
    by_size = {"sortFieldsUi": {"sortField": [{"fieldName": "sizes", "order": "descending"}]}}
    nodes = [
        start(),
        node("Split", "splitOut", 1, {"fieldToSplitOut": "sizes"}),
        node("Sort", "sort", 1, by_size),
        node("Last", "limit", 1, {"keep": "lastItems"}),
        node("Merge", "merge", 3),
        fields("Whose", {"who": "={{ $('Start').item.json.who }}"}),
    ]
    wires = [("Start", "Split"), ("Split", "Sort"), ("Start", "Last"), ("Merge", "Whose")]
    flow = workflow(nodes, wires, settings={"executionOrder": order})
    given = [{"who": "a", "sizes": [1, 3]}, {"who": "b", "sizes": [2]}]
    evals = {"e": an_eval(None, {"Start": given})}
    result = replayed(repo, into_inputs(flow, "Merge", "Sort", "Last"), evals)["e"]
    assert [item["who"] for item in result["output"]] == ["a", "b", "a", "b"]


def test_split_out(repo):
    item = {"id": 1, "rows": [{"n": 1}, 2], "in": {"tags": ["x"]}}

    def split(name, **more):
        return {"fieldToSplitOut": name} | more

    others = split("in.tags", include="selectedOtherFields", fieldsToInclude="id")
    renamed = split("rows", options={"destinationFieldName": "row"})
    check_each(
        repo,
        [item],
        ("splitOut", 1, split("rows"), [{"n": 1}, {"rows": 2}]),
        ("splitOut", 1, split("rows, id"), [{"rows": {"n": 1}, "id": 1}, {"rows": 2}]),
        ("splitOut", 1, renamed, [{"row": {"n": 1}}, {"row": 2}]),
        ("splitOut", 1, others, [{"in.tags": "x", "id": 1}]),
        (
            *("splitOut", 1, split("in.tags", include="allOtherFields")),
            [item | {"in": {}, "in.tags": "x"}],
        ),
        ("splitOut", 1, split("={{ 'gone'.trim() }}"), []),
        ("splitOut", 1, split("={{ $json.rows }}"), "has to be a name"),
        ("itemLists", 3, split("id"), [{"id": 1}]),
        ("itemLists", 2.1, split("id"), "the field `id` is not a list"),
        ("itemLists", 1, split("gone"), "the item has no field `gone`"),
    )


ROWS = [
    {"team": "b", "n": 2, "tags": ["x"]},
    {"team": "A", "n": 10, "tags": ["y", None]},
    {"team": "b", "n": None, "tags": []},
]


def test_aggregate_sort_limit_and_rename(repo):
    def lists(*names, **options):
        rows = [{"fieldToAggregate": name} for name in names]
        return {"fieldsToAggregate": {"fieldToAggregate": rows}, "options": options}

    def by(*names):
        return {"sortFieldsUi": {"sortField": [{"fieldName": name} for name in names]}}

    whole = {"aggregate": "aggregateAllItemData", "include": "specifiedFields"}
    teams = [{"data": [{"team": row["team"]} for row in ROWS]}]
    old = whole | {"operation": "aggregateItems"}
    old["fieldsToInclude"] = {"fields": [{"fieldName": "team"}]}
    moved = {"keys": {"key": [{"currentKey": "tags", "newKey": "of.tags"}]}}
    renamed = [{"team": r["team"], "n": r["n"], "of": {"tags": r["tags"]}} for r in ROWS]
    check_each(
        repo,
        ROWS,
        ("aggregate", 1, lists("n", "tags", mergeLists=True), [{"n": [2, 10], "tags": ["x", "y"]}]),
        ("aggregate", 1, lists("n", keepMissing=True), [{"n": [2, 10, None]}]),
        ("aggregate", 1, lists("n", "n"), "it gives the field `n` twice"),
        ("aggregate", 1, whole | {"fieldsToInclude": "team"}, teams),
        ("itemLists", 2, old, teams),
        ("sort", 1, by("team", "n"), [ROWS[1], ROWS[2], ROWS[0]]),
        ("sort", 1, by("gone"), "no item has the field `gone`"),
        ("sort", 1, {"type": "code", "code": "return b.json.n - a.json.n"}, [ROWS[1], *ROWS[::2]]),
        ("limit", 1, {}, ROWS[:1]),
        ("limit", 1, {"maxItems": "={{ $json.n }}", "keep": "lastItems"}, ROWS[1:]),
        ("itemLists", 3, {"operation": "limit", "maxItems": 9}, ROWS),
        ("renameKeys", 1, moved, renamed),
    )


def test_summarize(repo):
    def summary(*rows, **more):
        values = [{"aggregation": how, "field": name} for how, name in rows]
        return {"fieldsToSummarize": {"values": values}} | more

    figures = summary(("sum", "n"), ("average", "n"), ("min", "n"), ("concatenate", "team"))
    counts = summary(("count", "n"), fieldsToSplitBy="team")
    by_n = summary(("countUnique", "team"), fieldsToSplitBy="n")
    check_each(
        repo,
        ROWS,
        (
            *("summarize", 1.1, figures),
            [{"sum_n": 12, "average_n": 6, "min_n": 2, "concatenated_team": "b,A,b"}],
        ),
        ("summarize", 1.1, counts, [{"count_n": 1, "team": team} for team in "bA"]),
        (
            *("summarize", 1.1, counts | {"options": {"outputFormat": "singleItem"}}),
            [{"b": {"count_n": 1}, "A": {"count_n": 1}}],
        ),
        ("summarize", 1.1, by_n, [{"unique_count_team": 1, "n": n} for n in (2, 10, None)]),
        ("summarize", 1, by_n, [{"unique_count_team": 1, "n": n} for n in ("2", "10", "null")]),
        ("summarize", 1, summary(("sum", "gone")), "no item has the field `gone`"),
        ("summarize", 1.1, summary(("sum", "gone")), [{"sum_gone": 0}]),
    )


def test_remove_duplicates(repo):
    def on(name, **options):
        return {"compare": "selectedFields", "fieldsToCompare": name, "options": options}

    earlier = {"operation": "removeItemsSeenInPreviousExecutions"}
    rising = {"logic": "removeItemsUpToStoredIncrementalKey"}
    check_each(
        repo,
        ROWS,
        ("removeDuplicates", 2, earlier | {"dedupeValue": "={{ $json.team }}"}, ROWS[::2]),
        (
            *("removeDuplicates", 2),
            earlier | rising | {"incrementalDedupeValue": "={{ $json.n ?? 0 }}"},
            ROWS[1:2],
        ),
        ("removeDuplicates", 2, on("team"), ROWS[:2]),
        ("removeDuplicates", 2, on("team", removeOtherFields=True), [{"team": t} for t in "bA"]),
        ("removeDuplicates", 2, on("n"), ROWS),
        ("removeDuplicates", 1, on("n"), "the field `n` is not of the same type"),
        ("removeDuplicates", 2, {}, "some items have no field `tags.0`"),
        inputs={"staticData": {"seen": {"N0": ["A"], "N1": [2]}}},
    )


def test_date_and_time(repo):
    def doing(operation, **more):
        return "dateTime", 2, {"operation": operation} | more

    day = "={{ $json.at }}"
    check_each(
        repo,
        [{"at": "2025-01-31T20:00:00Z"}],
        ("dateTime", 2, {"includeTime": False}, [{"currentDate": "2025-03-02T00:00:00.000+09:00"}]),
        (
            *doing("addToDate", magnitude=day, timeUnit="months", duration=1),
            [{"newDate": "2025-03-01T05:00:00.000+09:00"}],
        ),
        (*doing("formatDate", date=day), [{"formattedDate": "01/31/2025"}]),
        (*doing("formatDate", date="86400"), [{"formattedDate": "01/02/1970"}]),
        (*doing("formatDate", date="soon"), "`soon` is not a date"),
        (*doing("extractDate", date=day), [{"datePart": 2}]),
        (
            *doing("roundDate", date=day, mode="roundUp"),
            [{"roundedDate": "2025-03-01T00:00:00.000+09:00"}],
        ),
        (
            *doing("getTimeBetweenDates", startDate="2025-01-29T08:00:00Z", endDate=day),
            [{"timeDifference": {"days": 2.5}}],
        ),
        (
            *("dateTime", 1, {"value": day, "dataPropertyName": "at", "toFormat": "D MMM [at] HH"}),
            [{"at": "31 Jan at 20"}],
        ),
        ("dateTime", 1, {"value": day, "toFormat": "Do"}, "error: the node uses the date token"),
        sandbox={"mode": "docker", "image": docker_image()},
        flow={"timezone": "Asia/Tokyo"},
        now="2025-03-01T23:30:00Z",
    )


def test_wait_goes_on_at_once_and_stop_fails(repo):
    as_object = {"errorType": "errorObject", "errorObject": '{"description": "No stock"}'}
    check_each(
        repo,
        ROWS,
        ("wait", 1.1, {"amount": 3, "unit": "days"}, ROWS),
        ("wait", 1.1, {"amount": "={{ $json.gone }}"}, "which is no span of time"),
        ("wait", 1.1, {"resume": "webhook"}, "add a stub"),
        ("stopAndError", 1, {"errorMessage": "=Team {{ $json.team }}"}, "Team b"),
        ("stopAndError", 1, as_object, "No stock"),
    )


def test_wait_moves_the_clock(repo):
    until = {"resume": "specificTime", "dateTime": "2025-03-05T09:00:00"}
    nodes = [start(), node("Until", "wait", 1.1, until), node("An hour", "wait")]
    nodes.append(code("Now", "return {at: new Date().toISOString()};"))
    flow = workflow(nodes, settings={"timezone": "Asia/Tokyo"})
    evals = {"e": an_eval(None, {"Start": [{}]}, now="2025-03-01T00:00:00Z")}
    assert outputs(replayed(repo, flow, evals)) == {"e": [{"at": "2025-03-05T01:00:00.000Z"}]}


def test_xml_and_hashes(repo):
    xml = '\n<?xml version="1.0"?><a id="1"><b>x&nbsp;</b> <b k="v"><![CDATA[<y>]]></b><c/></a>'
    apart = {"options": {"mergeAttrs": False, "explicitRoot": False}}
    item = {"data": xml, "bomb": '<!DOCTYPE a [<!ENTITY e "x">]><a>&e;</a>', "n": 1}
    fox = {
        "action": "hmac",
        "secret": "key",
        "value": "The quick brown fox jumps over the lazy dog",
    }
    check_each(
        repo,
        [item],
        ("xml", 1, {}, [{"a": {"id": "1", "b": ["x\xa0", {"_": "<y>", "k": "v"}], "c": ""}}]),
        (
            *("xml", 1, apart),
            [{"$": {"id": "1"}, "b": ["x\xa0", {"_": "<y>", "$": {"k": "v"}}], "c": ""}],
        ),
        ("xml", 1, {"dataPropertyName": "bomb"}, "the XML has an entity of its own"),
        ("xml", 1, {"dataPropertyName": "n"}, "the text is not XML"),
        ("crypto", 1, {"value": "abc"}, [item | {"data": "900150983cd24fb0d6963f7d28e17f72"}]),
        ("crypto", 1, fox, [item | {"data": "80070713463e7749b90c2dc24911e275"}]),
        ("crypto", 1, {"value": "={{ $json.n }}"}, "its value has to be a text"),
    )


def test_a_stub_answers_for_a_converter(repo):
    parameters = {"mode": "markdownToHtml", "markdown": "=# {{ $json.team }}"}
    flow = workflow([start(), node("To HTML", "markdown", 1, parameters)])
    checks = [{"called": "To_HTML", "with": {"markdown": "# b"}}]
    stubs = {"To_HTML": {"returns": {"data": "<h1>b</h1>"}}}
    evals = {"e": an_eval(None, {"Start": ROWS[:1]}, checks, stubs=stubs)}
    assert outputs(replayed(repo, flow, evals)) == {"e": [{"data": "<h1>b</h1>"}]}


CSV = {"text": 'name,note\r\nAda,"a, ""b"""\r\nBob,\r\n', "fileName": "people.csv"}


def test_files_are_read_and_written(repo):
    item = {"id": 1, "$binary": {"data": CSV, "raw": {"data": "eyJhIjoxfQ=="}, "scan": {}}}
    nodes = {
        "rows": ("extractFromFile", {}),
        "json": ("extractFromFile", {"operation": "fromJson", "binaryPropertyName": "raw"}),
        "scan": ("extractFromFile", {"operation": "text", "binaryPropertyName": "scan"}),
        "pdf": ("extractFromFile", {"operation": "pdf"}),
        "csv": ("convertToFile", {}),
        "list": ("convertToFile", {"operation": "toJson"}),
    }
    built = [node(name, kind, 1.1, parameters) for name, (kind, parameters) in nodes.items()]
    built.append(fields("name", {"is": "={{ $binary.data.mimeType }} {{ $binary.data.data }}"}))
    found = outputs(each_after_start(repo, built, [item]))
    assert found["rows"] == [{"name": "Ada", "note": 'a, "b"'}, {"name": "Bob"}]
    assert (found["json"][0]["data"], list(found["json"][0]["$binary"])) == (
        {"a": 1},
        ["data", "scan"],
    )
    assert found["scan"].startswith("error: the node reads a file's content")
    assert "`pdf` gives what evalbot cannot work out" in found["pdf"]
    assert found["csv"][0]["$binary"]["data"]["text"] == "\ufeffid\n1"
    described = {"mimeType": "application/json", "fileType": "json", "fileExtension": "json"}
    file = {"text": '[{"id":1}]', "fileName": "file.json", "fileSize": "10 B"} | described
    assert found["list"] == [{"$binary": {"data": file}}]
    assert found["name"] == [{"is": "text/csv "}]


def test_a_file_passes_through_code_and_other_nodes(repo):
    shout = """const text = (await this.helpers.getBinaryDataBuffer(0, 'data')).toString();
    const data = await this.helpers.prepareBinaryData(Buffer.from(text.toUpperCase()), 'b.txt');
    return [{json: {was: $('Start').first().binary.data.fileName}, binary: {data}}];"""
    nodes = [
        start(),
        node("Limit", "limit"),
        code("Shout", shout),
        branch("If", ("={{ $binary.data.fileExtension }}", "string.equals", "txt")),
        fields("Keep", {}, includeOtherFields=True),
        node(
            "Read", "extractFromFile", 1, {"operation": "text", "options": {"keepSource": "json"}}
        ),
    ]
    given = [{"$binary": {"data": {"text": "grüß", "fileName": "a.txt"}}}]
    result = replayed(repo, workflow(nodes), {"e": an_eval(None, {"Start": given})})["e"]
    assert result["output"] == [{"was": "a.txt", "data": "GRÜSS"}]
