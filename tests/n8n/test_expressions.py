"""The methods that n8n adds in expressions, held to its reference."""

import pytest

from tests.n8n.building import branch, each_after_start, fields, outputs
from tests.support.needs import docker_image

ITEM = {"n": 5, "tag": "red", "none": None, "day": "2025-03-01T10:00:00.000Z", "o": {"a": "b c"}}


def evaluated(repo, sources, **keys):
    nodes = [fields(each, {"v": (f"={{{{ [{each}] }}}}", "array")}) for each in sources]
    found = outputs(each_after_start(repo, nodes, [ITEM], **keys))
    return {
        name: o if isinstance(o, str) else o[0]["v"] and o[0]["v"][0] for name, o in found.items()
    }


def test_values(repo):
    expected = {
        "$json.none.isEmpty()": True,
        "$json.absent.isNotEmpty()": False,
        "$json.absent?.toTitleCase().trim() ?? 'cut short'": "cut short",
        "$json.o?.a.split(' ').last().toUpperCase()": "C",
        "$json.absent.trim()": None,
        "typeof $input.first().json.first": "undefined",
        "`${$json.tag /* é */\n.toTitleCase()}!`": "Red!",
        "Object.keys($json.o).map((key) => key.quote()).first()": '"a"',
        "'the lord of a ring'.toTitleCase()": "The Lord of a Ring",
        "'nope'.parseJson() ?? 'none'": "none",
        "'hi'.hash('base64')": "aGk=",
        "[{a: 1}, {b: 2}, 3].pluck('a')": [1],
        "$json.o.urlEncode()": "a=b+c",
        "Math.round(1.6) + (1.6).round()": 4,
        "$workflow.name": "Flow",
    }
    assert evaluated(repo, expected) == expected


def test_a_method_on_the_wrong_value_never_gives_nothing(repo):
    expected = {
        "$json.absent.toTitleCase()": "failed: `.toTitleCase()` cannot be used on undefined",
        "$json.tag.round()": "failed: `.round()` cannot be used on a value of the type string",
        "[1, 'x'].sum()": 'failed: [1,"x"] is not a list of numbers',
        "$json.day.format('yyyy')": "error: the node uses the method `.format()` on such a value",
        "'a'.hash('sha3')": "error: the node uses `.hash('sha3')`",
    }
    for source, said in evaluated(repo, expected).items():
        assert said.startswith(expected[source]), source


def test_dates(repo):
    expected = {
        "$json.day.toDateTime().plus(2, 'days').minus({days: 1}).format('d')": "2",
        "new Date($json.day).format('yyyy')": "2025",
        "'1740823200000'.toDateTime().toISODate()": "2025-03-01",
        "'1740823200'.toDateTime('s').toISODate()": "2025-03-01",
    }
    assert (
        evaluated(repo, expected, sandbox={"mode": "docker", "image": docker_image()}) == expected
    )


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (("['a', 'it\\'s \"b\"',]", "array"), [{"v": ["a", 'it\'s "b"']}]),
        (('{a: "x, ]", "b: c": null}', "object"), [{"v": {"a": "x, ]", "b: c": None}}]),
        ("={{ $json.tag.trim }}", "failed: `$json.tag.trim` is a function, and is not called"),
    ],
)
def test_a_field_as_people_type_it(repo, value, expected):
    assert outputs(each_after_start(repo, [fields("S", {"v": value})], [ITEM]))["S"] == expected


def test_a_failed_condition_does_not_pass_for_true(repo):
    check = branch("If", ("={{ $json.tag }}", "number.gt", 1)) | {
        "onError": "continueRegularOutput"
    }
    said = outputs(each_after_start(repo, [check], [ITEM]))["If"]
    assert (said["true"], len(said["false"])) == ([], 1)
