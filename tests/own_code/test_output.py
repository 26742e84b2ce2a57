"""A step's `output`, which picks a part of what the app gave."""

from tests.own_code.test_servers import port, serving  # noqa: F401


def test_it_picks_from_a_result_and_fails_where_there_is_nothing(local):
    local.python("def run(**given): return given", output="a[-1].b")
    given = [{"a": [{"b": 1}, {"b": 2}]}, {"a": [{"b": None}]}, {"error": "no key"}]
    last, null, none = local.results(*({"inputs": inputs} for inputs in given))
    assert [(r["outcome"], r["output"]) for r in (last, null)] == [("passed", 2), ("passed", None)]
    assert none["outcome"] == "failed"
    assert "finds nothing in" in none["reason"]
    assert "no key" in none["reason"]


def test_checks_see_what_was_picked_of_a_command_as_it_is(local):
    local.command("""echo '{"text": "inner", "data": 1}'""", output="data")
    expect = [{"equals": {"text": "inner", "data": 1}}]
    assert local.output(expect=expect) == {"text": "inner", "data": 1}


def test_a_servers_refusal_is_no_answer(local, port):  # noqa: F811
    serving(local, port, output="data.seen[0]", path="/chat")
    evals = [{"inputs": {"status": 422}}, {"inputs": {}}, {"scenario": {"turns": ["a"]}}]
    refused, answered, talked = local.results(*evals)
    assert (refused["outcome"], answered["output"]) == ("failed", "/chat")
    assert "answered 422" in refused["reason"]
    assert talked["output"]["text"] == "/chat"


def test_a_path_that_is_not_valid_is_found_at_its_line(local):
    local.python("def run(): ...", output="a[").write()
    ran = local.repo.evalbot("lint")
    assert ran.code == 2
    assert "workflows/w.yaml:" in ran.text
    assert "not valid JMESPath" in ran.text
