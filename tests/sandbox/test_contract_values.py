"""No value crosses between Python, JavaScript and JSON emptied or rounded."""

import pytest

from tests.sandbox.helpers import JAVASCRIPT, RecordingHost, only

BIG = 2**63 + 1


@only(*JAVASCRIPT)
@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ("Promise.resolve('4111')", "a promise: await it"),
        ("new Map([[1, 2]])", "of type Map"),
        ("new WeakSet()", "of type WeakSet"),
        ("new RangeError('declined')", "of type Error"),
        ("/4111/", "of type RegExp"),
        ("new ArrayBuffer(4)", "of type ArrayBuffer"),
        ("(function* () { yield 1 })()", "of type Generator"),
        ("[1].values()", "of type Array Iterator"),
        ("0 / 0", "NaN"),
        ("-1 / 0", "-Infinity"),
        ("new Date('soon')", "an invalid Date"),
        ("() => '4111'", "a function"),
        ("Symbol('4111')", "a symbol"),
        ("new (class Card { #n = 4111; kind = 1; n() { return this.#n } })()", "of class Card"),
        ("new (class Card { kind = 1; get n() { return 4111 } })()", "of class Card"),
        ("Object.create({ n: 4111 })", "of class Object"),
    ],
)
def test_what_json_would_empty_is_refused_with_its_place(box, value, cause):
    assert f"`cards[1].card` is {cause}" in box.error(f"return {{cards: [0, {{card: {value}}}]}}")
    host = RecordingHost()
    assert cause in box.error(f"await tools.call('pay', {{card: {value}}})", host=host)
    assert not host.calls


@only(*JAVASCRIPT)
def test_what_json_holds_whole_is_kept(box):
    code = """
        class Card { n = 1; masked() {} }
        class Money { #n = 2; toJSON() { return this.#n } }
        const bare = Object.assign(Object.create(null), { get n() { return 3 } });
        const numbers = [1e20, "bigint:1", 4n];
        return [new Card(), new Money(), bare, { gone: undefined }, new Date(0), ...numbers]
    """
    date = "1970-01-01T00:00:00.000Z"
    assert box.value(code) == [{"n": 1}, 2, {"n": 3}, {}, date, 10**20, "bigint:1", 4]


def test_a_big_whole_number_keeps_its_digits_on_every_way(box):
    inputs = {"id": BIG, "rest": [-BIG, 2**53, 0.1234567890123456, f'"{BIG}', "bigint:1"]}
    host = RecordingHost()
    js = "return [String(inputs.id), (await tools.call('t', inputs)).echo]"
    py = "return [str(inputs['id']), tools.call('t', inputs)['echo']]"
    assert box.value(js, py, variables={"inputs": inputs}, host=host) == [str(BIG), inputs]
    assert host.calls == [("t", inputs)]


@only(*JAVASCRIPT)
def test_n8ns_code_gets_javascripts_own_json(box):
    code = "return [typeof id, NaN, new Map([[1, 2]]), Promise.resolve(1)]"
    assert box.value(code, variables={"id": BIG}, lossy_json=True) == ["number", None, {}, {}]


@only("python")
def test_pythons_usual_objects_become_json_as_values_and_as_keys(box):
    code = """
import datetime, decimal, enum, uuid
usual = [uuid.UUID(int=1), decimal.Decimal("0.10"), datetime.date(2026, 1, 2)]
usual += [enum.Enum("Level", {"HIGH": "high"}).HIGH, 2, None]
return [dict.fromkeys(usual, 0), (item for item in usual)]
"""
    texts = ["00000000-0000-0000-0000-000000000001", "0.10", "2026-01-02", "high"]
    assert box.value(code) == [dict.fromkeys([*texts, "2", "null"], 0), [*texts, 2, None]]


@only("python")
@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ("{1: 'a', '1': 'b'}", "two of its keys become '1'"),
        ("{(1, 2): 'a'}", "a key of type tuple"),
        ("[ValueError('declined')]", "of type ValueError"),
        ("[type('Card', (), {'n': 1})()]", "of type Card"),
    ],
)
def test_what_python_would_lose_is_refused(box, value, cause):
    assert cause in box.error(f"return {value}")
