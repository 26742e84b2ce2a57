"""Seeded properties. That YAML reads back as written is in tests/decisions/test_editing.py."""

import json
import random

import pytest
import yaml

from evalbot.documents.editing import remove, rename_key, set_value
from evalbot.documents.writing import to_yaml
from evalbot.loading.loader import Loader
from evalbot.plan.fingerprint import eval_definition, step_fingerprint
from evalbot.records.store.codec import decode, encode
from evalbot.repo.patched import Patched
from evalbot.repo.working_tree import WorkingTree
from evalbot.results.recorded import RecordedRun, RecordedStep
from evalbot.values import digest
from tests.support.projects import one_step, outcomes
from tests.support.random_values import value

# Each `·` may be any spacing or none, and each `¶` any end of a line, with a comment or without.
SOURCES = {
    "python": "x·=·inputs[·'n'·]·+·NUMBER¶if x·>·2·:¶→return {·'a'·:·x·}¶return [·x·,·'b c'·]¶",
    "javascript": "const x·=·inputs.n·+·NUMBER·;¶if·(·x·>·2·)·{¶→return {·a·:·'b c'·};¶}¶",
    "llm": "Say {{·inputs.n·+·NUMBER·}}, {%·if inputs.n·>·2·%}b c{%·endif·%}",
}


def laid_out(chance, kind, number):
    comment = {"python": "  # why", "javascript": " // why", "llm": ""}[kind]
    choices = {
        "·": ["", " ", "  "],
        "¶": ["\n", " \n", "\n\n", comment + "\n"],
        "→": [chance.choice(["  ", "    ", "\t"])],
        "'": [chance.choice("'\"")],
    }
    text = "".join(chance.choice(choices.get(char, [char])) for char in SOURCES[kind])
    text = text.replace("NUMBER", str(number))
    return text.replace("Say", chance.choice(["Say", "Say{# why #}"])) + "\n" * chance.randrange(3)


def shuffled(chance, mapping):
    return dict(chance.sample(list(mapping.items()), len(mapping)))


def saved(chance, content):
    if not isinstance(content, str):
        style = {
            "default_flow_style": chance.choice([None, True, False]),
            "indent": chance.choice([2, 4]),
            "width": chance.choice([20, 1000]),
            "explicit_start": chance.choice([True, False]),
        }
        ways = to_yaml(content), json.dumps(content), yaml.dump(content, sort_keys=False, **style)
        content = chance.choice(["", "# A note\n\n"]) + chance.choice(ways)
    return (
        chance.choice(["", "\ufeff"]) + content.replace("\n", chance.choice(["\n", "\r\n"]))
    ).encode()


@pytest.mark.parametrize("kind", SOURCES)
def test_formatting_never_changes_a_fingerprint_and_a_number_does(tmp_path, kind):
    chance, key = random.Random(1), "prompt" if kind == "llm" else "code"

    def fingerprints(number):
        source = laid_out(chance, kind, number)
        given = chance.choice([{key: source}, {f"{key}_file": "source.txt"}])
        step = {"kind": kind, "timeout": 5, "description": str(chance.random()), **given}
        check = shuffled(chance, {"path": "a", "equals": number, "name": str(chance.random())})
        files = {
            "source.txt": source,
            "workflows/w.yaml": {"inputs": {"n": 1}, "steps": {"s": shuffled(chance, step)}},
            "evals/w/e.yaml": shuffled(chance, {"step": "s", "trigger": "007", "expect": [check]}),
        }
        files = {name: saved(chance, content) for name, content in files.items()}
        project = Loader().load(Patched(WorkingTree(tmp_path, None), files))
        assert project.problems == []
        workflow = project.workflows["w"]
        step = step_fingerprint(workflow.steps["s"], workflow, project)
        return step.digest, digest(eval_definition(project.evals["w/e"]))

    [ones], [twos] = ({fingerprints(number) for _ in range(50)} for number in (1, 2))
    assert not set(ones) & set(twos)


def test_an_edit_keeps_every_byte_of_the_other_entries():
    chance = random.Random(2)
    for _ in range(300):
        newline, mark = chance.choice(["\n", "\r\n"]), chance.choice(["", "\ufeff"])
        entries = []
        for key in "abc":
            entry = {key: value(chance, 2)}
            pretty = yaml.dump(entry, indent=4, default_style='"', default_flow_style=False)
            entries.append(chance.choice([to_yaml(entry), pretty]))
        before = mark + f"# é😀\n{entries[0]}#  kept \n".replace("\n", newline)
        after = f"# kept too\n\n{entries[2]}# end".replace("\n", newline)
        data = (before + entries[1].replace("\n", newline) + after).encode()
        for edited in (
            set_value(data, ["b"], value(chance, 2)),
            rename_key(data, ["b"], "new"),
            remove(data, ["b"]),
        ):
            assert edited.startswith(before.encode()), data
            assert edited.endswith(after.encode()), data


def test_a_stored_run_reads_back_the_same():
    chance = random.Random(3)
    for _ in range(200):
        trigger, output = value(chance), value(chance)
        steps = {"s": RecordedStep(output=output)}
        run = RecordedRun(workflow="w", source="exec", trigger=trigger, steps=steps)
        back = decode(json.loads(b"".join(encode(run))))
        assert json.dumps([back.trigger, back.steps["s"].output]) == json.dumps([trigger, output])


def _is_surely_judged(check, tested):
    if "equals" in check or "one_of" in check:
        return type(tested) in map(type, check.get("one_of") or [check["equals"]])
    if "contains" in check or "contains_any" in check:
        return all(
            isinstance(v, str)
            for v in [tested, *check.get("contains_any", [check.get("contains")])]
        )
    return "matches" not in check or not isinstance(tested, list | dict)


def test_not_inverts_but_never_makes_a_pass_of_nothing(repo):
    chance = random.Random(4)
    values = [value(chance, 2) for _ in range(40)]
    checks = []
    for _ in range(400):
        at = chance.randrange(len(values) + 2)
        other = chance.choice([*values[at : at + 1], chance.choice(values)]) or "a"
        check = chance.choice(
            [
                *({"equals": other}, {"one_of": [other, 0]}, {"contains": other}),
                *({"contains_any": [other, "a"]}, {"matches": r"\w"}, {"min": 1}, {"max": 1}),
                *({"present": chance.random() < 0.5}, {"schema": {"type": "string"}}),
            ]
        )
        checks += [check | {"path": f"[{at}]", "not": flag} for flag in (False, True)]
    arguments = {"data": "{{ trigger }}", "query": "@"}
    step = {"kind": "tool", "tool": "builtin.json_query", "with": arguments}
    spec = to_yaml({"step": "s", "trigger": values, "expect": checks}).encode()
    found = outcomes(one_step(repo, step, []).write({"evals/w/e.yaml": spec}).run().only)

    pairs = list(zip(checks[::2], found[::2], found[1::2], strict=True))
    for check, plain, negated in pairs:
        tested = [*values, None, None][int(check["path"][1:-1])]
        if tested is None and "present" not in check:
            assert negated == "failed", check
        elif check.keys() & {"min", "max"} and type(tested) not in (int, float):
            assert (plain, negated) == ("failed", "failed"), check
        elif not _is_surely_judged(check, tested):
            assert "failed" in (plain, negated), check
        else:
            assert {plain, negated} == {"passed", "failed"}, check
    assert len({pair[1:] for pair in pairs}) == 3
