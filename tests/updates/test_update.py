import json
import shlex

import pytest

from tests.n8n import building as n8n
from tests.support.model_server import UseTools
from tests.support.projects import one_step, returning
from tests.support.repos import settings

EVAL = "evals/w/e.yaml"


def update(repo, *arguments, **options):
    return repo.evalbot("update", "--json", *arguments, **options)


def whys(ran):
    return [left["why"] for left in ran.json["not_updated"]]


def steps(**code):
    written = {key: {"kind": "python", "code": text} for key, text in code.items()}
    return {"evalbot.yaml": settings(), "workflows/w.yaml": {"steps": written}}


def changed(repo, before, after, files):
    repo.commit(steps(s=before) | files)
    return repo.write(steps(s=after))


def test_only_the_value_changes_and_undo_brings_it_back(repo):
    text = (
        "# Prices.\r\nstep: s\r\nexpect:\r\n  - path: total   # with tax\r\n    equals: 3\r\n"
        "  - equals:\r\n      total: 3  # again\r\n      unit: 'EUR'\r\n"
    )
    code = "return {'total': %d, 'unit': 'EUR'}"
    changed(repo, code % 3, code % 4, {EVAL: text.encode()})
    offer = repo.evalbot("check", "--base", "HEAD").out.partition("If you meant it: evalbot ")[2]
    command = offer.splitlines()[0].split()
    assert "+    equals: 4" in repo.evalbot(*command, "--dry-run").out
    assert (repo.root / EVAL).read_bytes() == text.encode()
    ran = repo.evalbot(*command)
    assert (ran.code, (repo.root / EVAL).read_bytes()) == (0, text.replace("3", "4").encode())
    assert (repo.check().code, update(repo).json["files"]) == (0, [])
    repo.evalbot(*shlex.split(ran.err)[-2:])
    assert (repo.root / EVAL).read_bytes() == text.encode()


def test_bounds_rubrics_and_counts_stay_and_are_named(repo, model):
    model.respond = lambda request: '{"pass": false}'
    checks = [
        {"path": "n", "max": 3},
        {"path": "n", "equals": 9, "not": True},
        {"judge": "Small"},
        {"called": "pay", "with": {"n": 3}, "times": 1},
        {"called": "log", "with": {"n": 3, "by": "me"}},
        {"path": "gone", "equals": 3},
    ]
    code = (
        "tools.call('pay', {'n': 9})\ntools.call('pay', {'n': 9})\ntools.call('log', {'n': 9})\n"
        "return {'n': 9}"
    )
    one_step(repo, {"kind": "python", "code": code}, checks, server=model)
    ran = update(repo)
    assert (ran.code, ran.json["files"], len(whys(ran))) == (1, [], len(checks))


def test_a_calls_arguments_are_taken_from_the_call_that_it_meant(repo):
    code = "tools.call('pay', {'to': 'a', 'n': 1})\ntools.call('pay', {'to': 'b', %s, 'x': 0})"
    text = (
        "step: s\nexpect:\n  - {called: pay, with: {to: a, n: 1}}\n"
        "  - {called: pay, with: {to: b, n: 2, unit: EUR}}\n"
    )
    changed(repo, code % "'n': 2, 'unit': 'EUR'", code % "'n': 5, 'currency': 'EUR'", {EVAL: text})
    assert update(repo).code == 0
    assert repo.read(EVAL) == text.replace("n: 2, unit", "n: 5, currency")


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("raise ValueError('boom')", "the step fails"),
        ("return None", "null"),
        ("return {'v': 'x', 'error': 'KeyError'}", "holds an error"),
        ("import time\nreturn {'v': time.time_ns()}", "from one replay to the next"),
        ("return {'v': 'sk-' + 'aB3dE6gH9jK2mN5p' * 3}", "secret"),
        ("return {'v': 'Xk29fjQ81mzP', 'password': 'Xk29fjQ81mzP'}", "secret"),
        ("return {'v': 'Bearer redacted-secret-1'}", "stand-in"),
        ("return {'v': 'it is [redacted]'}", "stand-in"),
    ],
)
def test_what_is_never_accepted(repo, code, cause):
    check = {"equals": 1} if "None" in code else {"path": "v", "equals": 1}
    changed(repo, "return {'v': 1}", code, {EVAL: {"step": "s", "expect": [check]}})
    ran = update(repo)
    assert (ran.code, ran.json["files"]) == (1, [])
    assert cause in whys(ran)[0]


def test_with_a_base_an_old_failure_is_updated_only_by_name(repo):
    changed(repo, "return 1", "return 2", {EVAL: "step: s\nexpect: [equals: 7]\n"})
    ran = update(repo, "--base", "HEAD")
    assert (ran.code, ran.json["files"], "on the base too" in whys(ran)[0]) == (0, [], True)
    assert update(repo, "--base", "HEAD", "w/e").json["files"] == [EVAL]


DOUBLE = "return {'n': inputs['n'] * %d, 'word': %r}"
FROM_CASE = (
    "step: s\ncases: %s\nexpect:\n  - {path: n, equals: {$from: expected.n}}\n"
    "  - {path: word, equals: {$from: expected.word}}\n"
)


@pytest.mark.parametrize(
    ("name", "rows", "word"),
    [
        (
            "c.csv",
            "\ufeffsep=;\r\ncase_id;inputs.n;expected.n;expected.word;# note\r\nzero;0;0;old;\r\n"
            'one; 1; 2;old;"a;\r\nb"\r\ntwo;10;20;old;\r\n',
            '"a;""b"""',
        ),
        (
            "c.jsonl",
            '{"case_id": 1, "inputs": {"n": 1}, "expected": {"n": 2, "word": "old"}}\n\n'
            '{"case_id":"b","inputs":{"n":10},"expected":{"n":20,"word":"old"}}\n',
            'a;\\"b\\"',
        ),
        (
            "c.json",
            '[\n {"case_id": "a", "inputs": {"n": 1}, "expected": {"n": 2, "word": "old"}}\n]\n',
            'a;\\"b\\"',
        ),
    ],
)
def test_a_datasets_rows_are_edited_in_place(repo, name, rows, word):
    files = {EVAL: FROM_CASE % name, name: rows.encode()}
    changed(repo, DOUBLE % (2, "old"), DOUBLE % (3, 'a;"b"'), files)
    ran = update(repo)
    assert (ran.code, ran.json["files"]) == (0, [name])
    assert (repo.root / name).read_bytes() == rows.replace("2", "3").replace("old", word).encode()


def test_a_value_that_others_depend_on_is_left(repo):
    text = """
        step: s
        expect:
          - {path: word, equals: old}
          - {path: n, equals: {$from: expected.n}}
        cases:
          - {case_id: a, inputs: {n: 1}, expected: {n: 2}}
          - {case_id: b, inputs: {n: 2}, expected: {n: 4}, expect: [{path: n, max: {$from: expected.n}}]}
          - {case_id: c, inputs: {n: 0}, expected: {n: 0}}
          - {case_id: d, inputs: {n: 5}, expected: {n: 10}, expect: [{path: m, equals: {$from: inputs.n}}]}
    """  # noqa: E501
    before = "return {'n': inputs['n'] * 2, 'm': inputs['n'], 'word': 'old'}"
    after = "return {'n': inputs['n'] * 3, 'm': 1, 'word': 'new' if inputs['n'] else 'old'}"
    changed(repo, before, after, {EVAL: text})
    was = repo.read(EVAL)
    assert update(repo).code == 1
    assert repo.read(EVAL) == was.replace("d: {n: 2}", "d: {n: 3}").replace("n: 10", "n: 15")


def chain(order, ship, label="return 'ship ' + str(steps['ship']['output'])"):
    return steps(order=order, ship=ship, label=label)


TOTAL, IS_LARGE = "return {'total': 80, 'id': 1}", "return steps['order']['output']['total'] > 50"
CHAIN = {
    "evals/w/order.yaml": "step: order\nexpect: [{path: total, equals: 80}]\n",
    "evals/w/copy.yaml": "step: ship\nsteps: {order: {output: {total: 80}}}\n"
    "expect: [equals: true]\n",
    "evals/w/own.yaml": "step: ship\nsteps:\n  order:\n    output:\n      total: 7  # small\n"
    "expect: [equals: false]\n",
    "evals/w/rows.yaml": "step: ship\ncases: rows.csv\nexpect: [equals: true]\n",
    "rows.csv": "case_id,steps.order.output.total\nbig,900\n",
}


def test_a_new_output_is_carried_through_the_fixtures_that_copy_the_old(repo):
    label = "step: label\nsteps: {ship: {output: true}}\nexpect: [equals: ship True]\n"
    files = {name: CHAIN[name] for name in list(CHAIN)[:3]} | {"evals/w/label.yaml": label}
    repo.commit(chain(TOTAL, IS_LARGE) | files)
    repo.write(chain(TOTAL.replace("80", "40"), IS_LARGE))
    ran = update(repo, "w/order")
    assert (ran.code, repo.run().code) == (0, 0)
    assert "{total: 40}}}\nexpect: [equals: false]" in repo.read("evals/w/copy.yaml")
    assert repo.read("evals/w/own.yaml") == CHAIN["evals/w/own.yaml"]
    assert repo.read("evals/w/label.yaml") == label.replace("true", "false").replace(
        "True", "False"
    )


def test_a_renamed_field_is_followed_only_once_its_readers_have_been(repo):
    repo.commit(chain(TOTAL, IS_LARGE) | CHAIN)
    renamed = TOTAL.replace("total", "sum")
    repo.write(chain(renamed, IS_LARGE.replace("['total']", ".get('total', 0)")))
    ran = update(repo, "--dry-run")
    assert (ran.code, ran.json["files"]) == (1, ["evals/w/order.yaml"])
    assert "reads `total`, which `order` no longer gives" in whys(ran)[0]
    repo.commit(chain(renamed, IS_LARGE.replace("total", "sum")))
    assert update(repo).code == 0
    assert all(repo.read(name) == text.replace("total", "sum") for name, text in CHAIN.items())


def test_a_new_field_that_is_read_is_added(repo):
    repo.commit(chain(TOTAL, IS_LARGE) | {name: CHAIN[name] for name in list(CHAIN)[:3]})
    reads_it = IS_LARGE + " and steps['order']['output']['unit'] == 'EUR'"
    repo.write(chain(TOTAL.replace("}", ", 'unit': 'EUR', 'unread': 0}"), reads_it))
    assert update(repo, "--base", "HEAD").code == 0
    assert "total: 7  # small\n      unit: EUR\nexpect" in repo.read("evals/w/own.yaml")


def test_every_renamed_step_is_followed_at_once(repo):
    repo.commit(steps(order=TOTAL, ship=IS_LARGE, other="return 1") | CHAIN)
    repo.write(steps(basket=TOTAL, send=IS_LARGE.replace("order", "basket"), other="return 1"))
    ran = update(repo, "--base", "HEAD")
    assert (ran.code, repo.run().code) == (0, 0)
    for name, text in CHAIN.items():
        assert repo.read(name) == text.replace("order", "basket").replace("ship", "send")


def test_an_n8n_node_is_renamed_and_gives_another_field(repo):
    def flow(name, field):
        tidy = n8n.code(name, f"return [{{{field}: $json.text.trim(), v: '{field}'}}];", id="1")
        is_set = n8n.branch("Is set", (f"={{{{ $json.{field} }}}}", "string.equals", "a"))
        use = n8n.code("Use", f"return [{{said: $json.{field}}}];")
        return {n8n.FILE: n8n.workflow([n8n.start(), tidy, is_set, use])}

    tidy = "step: Tidy\nsteps: {Start: {output: [{text: ' a '}]}}\nexpect:\n"
    files = {
        "evals/flow/tidy.yaml": tidy + "  - {path: '[0].body', equals: a}\n"
        "  - {path: '[0].v', equals: body}\n",
        "evals/flow/if.yaml": "step: Is set\nsteps: {Tidy: {output: [{body: b}]}}\n"
        "expect: [{path: 'length(false)', equals: 1}]\n",
        "evals/flow/use.yaml": "step: Use\nsteps: {Is set: {output: {'true': [{body: a}]}}}\n"
        "expect: [{path: '[0].said', equals: a}]\n",
    }
    repo.commit(flow("Tidy", "body") | files | {"evalbot.yaml": settings()})
    ran = update(repo.write(flow("Clean", "words")))
    assert ran.code == 0, ran.text
    for name, text in files.items():
        expected = text.replace("Tidy", "Clean").replace("body", "words")
        assert repo.read(name).replace('"', "'") == expected


def agent(repo, model, tools, wanted):
    model.respond = lambda request: (
        "Done" if request.tool_answers else UseTools((wanted(json.dumps(request.body)), {"id": 1}))
    )
    step = {"kind": "agent", "prompt": "Help", "tools": tools}
    config = settings(model, tools={name: {"mutating": True} for name in tools})
    return repo.write({"evalbot.yaml": config, "workflows/w.yaml": {"steps": {"s": step}}})


USES_TOOLS = (
    "step: s\nstubs:\n  shop.refund: {returns: ok}  # paid\nexpect:\n"
    "  - {called: shop.refund, with: {id: 1}}\n  - not_called: shop.close\n"
)


def test_renamed_tools_are_followed(repo, model):
    def wanted(body):
        return "shop_refund" if "shop_refund" in body else "shop_repay"

    agent(repo, model, ["shop.refund", "shop.close"], wanted).commit({EVAL: USES_TOOLS})
    agent(repo, model, ["shop.repay", "shop.end"], wanted)
    assert "If you meant it" in repo.evalbot("check", "--base", "HEAD", "--no-fix").out
    assert update(repo).code == 0
    assert repo.read(EVAL) == USES_TOOLS.replace("refund", "repay").replace("close", "end")


@pytest.mark.parametrize(
    ("description", "is_a_rename"),
    [("Closes the account of a customer for good.", True), ("Tells the weather.", False)],
)
def test_a_tool_that_no_eval_calls_is_renamed_only_to_one_like_it(
    repo, model, description, is_a_rename
):
    def offer(name, description):
        agent(repo, model, ["shop.refund", name], lambda body: "shop_refund")
        tools = {"shop.refund": {"mutating": True}}
        tools[name] = {"mutating": True, "description": description}
        return repo.write({"evalbot.yaml": settings(model, tools=tools)})

    offer("shop.close", "Closes the account of a customer.").commit({EVAL: USES_TOOLS})
    update(offer("shop.other", description))
    assert ("not_called: shop.other" in repo.read(EVAL)) == is_a_rename


def test_a_models_turn_to_another_tool_is_no_rename(repo, model):
    def wanted(body):
        return "shop_refund" if "shop_refund" in body else "shop_close"

    agent(repo, model, ["shop.refund", "shop.close"], wanted).commit({EVAL: USES_TOOLS})
    agent(repo, model, ["shop.close"], wanted)
    ran = update(repo)
    assert (ran.code, ran.json["files"]) == (1, [])


def test_own_code_and_a_turn_of_a_script(repo):
    turns = [{"say": "a", "expect": [{"equals": "one"}]}, "b"]
    step = {"kind": "python", "call": "bot:reply"}
    one_step(repo, step, [{"equals": "one"}], scenario={"turns": turns})
    repo.commit({"bot.py": "def reply(messages, state):\n    return 'one'\n"})
    repo.replace("bot.py", "'one'", "str(len(messages))")
    assert update(repo).code == 0
    written = json.loads(repo.read(EVAL))
    assert (written["scenario"]["turns"][0]["expect"], written["expect"]) == (
        [{"equals": "1"}],
        [{"equals": "3"}],
    )


def test_a_value_behind_an_alias_is_named_and_the_rest_is_written(repo):
    text = (
        "step: s\ninputs: &v {a: 1}\nexpect:\n  - {path: x, equals: *v}\n  - {path: y, equals: 1}\n"
    )
    one_step(repo, returning({"x": {"a": 2}, "y": 2}), []).write({EVAL: text})
    ran = update(repo)
    assert (ran.code, "alias" in whys(ran)[0]) == (1, True)
    assert repo.read(EVAL) == text.replace("equals: 1", "equals: 2")
