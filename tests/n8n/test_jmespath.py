"""`$jmespath` answers as the JMESPath library for Python does."""

import itertools
import json
import random
import re

import jmespath

from tests.n8n.building import code, each_after_start, fields, outputs

DATA = {
    "people": [
        {"name": "Ada", "age": 36, "tags": ["a", "b"], "at": {"city": "Rome"}},
        {"name": "Bob", "age": 7, "tags": [], "at": None},
        {"name": "Cy", "age": 20, "tags": [["c"], "a"]},
    ],
    "by key": {"x": {"age": 1}, "y": {"age": 2, "tags": ["z"]}},
}
STARTS = ["people", '"by key"', "@", "gone", "values(@)", "sort_by(people, &age)", "(people[*])"]
STEPS = [
    *("[*]", "[]", "[0]", "[-1]", "[1:]", "[::-1]", ".*", ".name", ".tags", ".at.city", ".age"),
    *("[?age == `7`]", "[?name != 'Ada' && tags]", "[?!at || gone]", " | [0]", " | type(@)"),
    *(".{n: name, t: tags[0]}", ".[name, age]", " || 'none'", " == `[]`"),
]
FUNCTIONS = [
    *("people[?age > `10`].name | join(', ', @)", "max_by(people, &age).name", "keys(@)"),
    *(
        "sum(people[].age)",
        "avg(people[*].age)",
        "map(&length(tags), people)",
        "min(people[].name)",
    ),
    *("people[?contains(tags, 'a')].name", "merge(`{\"a\": 1}`, {b: to_number('2')})"),
    *("not_null(gone, reverse('ab'))", "people[?starts_with(name, 'B')] | [0].to_string(age)"),
    *("people[", "people.", "nothing(@)", "length(`1`)", "people[0] name"),
]


def in_python(query):
    try:
        return jmespath.search(query, DATA)
    except jmespath.exceptions.JMESPathError:
        return "refused"


def test_queries_give_the_same(repo):
    every = ["".join(parts) for parts in itertools.product(STARTS, STEPS, STEPS, ["", *STEPS])]
    # That library forgets to project a slice that follows an index.
    every = [query for query in every if not re.search(r"\]\[[1:]:", query)]
    queries = FUNCTIONS + random.Random(1).sample(every, 1000)
    source = f"""return {json.dumps(queries)}.map((query) => {{
      try {{ return {{found: $jmespath($json, query)}}; }} catch {{ return {{found: 'refused'}}; }}
    }});"""
    nodes = [
        code("Code", source),
        fields("Set", {"a": "={{ $jmespath($json, 'people[1].name') }}"}),
    ]
    found = outputs(each_after_start(repo, nodes, [DATA]))
    ours = {query: item["found"] for query, item in zip(queries, found["Code"], strict=True)}
    assert ours == {query: in_python(query) for query in queries}
    assert found["Set"] == [{"a": "Bob"}]
