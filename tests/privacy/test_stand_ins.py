import json

import pytest

from evalbot.privacy.contacts import Scrubber

# Put together here, so that no scanner takes this file for a leak.
FILLER = "a1B2c3D4" * 5
SECRETS = [
    *(prefix + FILLER for prefix in ("sk-", "sk-ant-api03-", "ghp_", "xoxb-", "sk_live_", "AIza")),
    "AKIA" + FILLER[:16].upper(),
    f"eyJ{FILLER}.eyJ{FILLER}.{FILLER}",
    f"-----BEGIN RSA {'PRIVATE'} KEY-----\n{FILLER}\n-----END RSA PRIVATE KEY-----",
]


def scrub(value):
    return Scrubber().mask(value)


@pytest.mark.parametrize("secret", SECRETS, ids=lambda secret: secret[:8])
def test_known_shapes_go(secret):
    assert scrub(f"use {secret}, please") == "use redacted-secret-1, please"
    assert json.loads(scrub(json.dumps(f"use\n{secret}"))) == "use\nredacted-secret-1"


@pytest.mark.parametrize(
    ("text", "scrubbed"),
    [
        ("postgres://app:p@ss@db.acme.test/x", "postgres://app:redacted-secret-1@db.acme.test/x"),
        ("/v1?api_key=abc123&page=2", "/v1?api_key=redacted-secret-1&page=2"),
        ('{"password": "open sesame"}', '{"password": "redacted-secret-1"}'),
        ("Authorization: Bearer abc123def", "Authorization: Bearer redacted-secret-1"),
        ("My password is hunter22.", "My password is redacted-secret-1."),
        ("Mail Jo.O'Neil+x@mail.acme.test.", "Mail person1@example.com."),
        ("<jo@acme.test>, 'JO@acme.test'", "<person1@example.com>, 'person1@example.com'"),
        (r'{"a": "Hi\njo@acme.test"}', r'{"a": "Hi\nperson1@example.com"}'),
        ("+1 415 867 5309 (415) 867-5309", "+1 415 555 0100 (415) 555-0100"),
        ("+442079460958 or 020 7946 0958.", "+442075550100 or 020 7555 0100."),
        ("call me at 4158675309", "call me at 4155550100"),
    ],
)
def test_texts_keep_their_shape(text, scrubbed):
    assert scrub(text) == scrubbed


@pytest.mark.parametrize(
    "value",
    [
        "Order 112-1234567-1234567, A-1001, order #415-867-5309, invoice 0123 4567 890",
        "2026-03-01T09:00:00+01:00, 01.03.2026, 03-01-2026, 1772355600, 192.168.100.200",
        "$1,234,567.89, +12.50, +1234567.89, 1 234 567 890, 4158675309",
        "550e8400-e29b-41d4-a716-446655440000 task-management-dashboard-2 logo@2x.png react@18.2.0",
        "The token is missing; reset the password: see the manual. Basic questions only.",
        {"order_id": "415-867-5309", "id": 4158675309, "key": "colour", "author": "Al"},
        {"max_tokens": 4096, "next_page_token": "p2", "has_password": True, "token": None},
    ],
)
def test_ids_dates_prices_and_order_numbers_stay(value):
    assert scrub(value) == value


def test_names_give_values_away_and_types_stay():
    value = {"note": "it was s3same!", "dbPassword": "s3same!", "pin": 4711, "phone": 4158675309}
    assert scrub(value) == {
        "note": "it was redacted-secret-1",
        "dbPassword": "redacted-secret-1",
        "pin": 1002,
        "phone": 4155550100,
    }


def test_one_scrubber_keeps_people_apart_across_values():
    scrubber = Scrubber()
    first = scrubber.mask({"jo@acme.test": ["al@acme.test", "415-867-5309"]})
    second = scrubber.mask("al@acme.test, 415-867-1234, (415) 867-5309")
    assert first == {"person1@example.com": ["person2@example.com", "415-555-0100"]}
    assert second.split(", ") == ["person2@example.com", "415-555-0101", "(415) 555-0100"]


def test_a_name_or_street_that_a_field_gives_away_goes_wherever_it_shows():
    value = {
        "reply": "Dear Zoë, the van goes to 12 Mill Lane.",
        "customer": {"fullName": "Zoë van Dam", "shipping_address": "12 Mill Lane"},
        "product": {"name": "Tea pot", "address": "10.0.0.1"},
    }
    shown = scrub(value)
    assert shown == {
        "reply": "Dear PersonA, the van goes to 1 Example Street.",
        "customer": {"fullName": "PersonA PersonB PersonC", "shipping_address": "1 Example Street"},
        "product": value["product"],
    }
    assert scrub(shown) == shown


def test_a_new_secret_does_not_get_a_stand_in_that_is_taken():
    assert scrub(["redacted-secret-1", SECRETS[0]]) == ["redacted-secret-1", "redacted-secret-2"]


def test_a_persons_record_loses_its_name_and_numbers():
    value = {
        "said": "Jane gave 078051120 and 219-09-9999 for order 123-45-6789.",
        "customer": {"name": "Jane Roe", "ssn": "078-05-1120", "passport_no": "X1234567"},
        "table": {"columns": ["name", "email"], "rows": [["Al", "al@acme.test"]]},
        "recipient": "Bo Roe",
        "items": [{"name": "Tea Pot"}],
    }
    shown = scrub(value)
    assert shown == {
        "said": "PersonA gave 900000002 and 900-00-0001 for order 123-45-6789.",
        "customer": {"name": "PersonA PersonB", "ssn": "900-00-0002", "passport_no": "X9000003"},
        "table": {"columns": ["name", "email"], "rows": [["PersonC", "person1@example.com"]]},
        "recipient": "PersonD PersonB",
        "items": value["items"],
    }
    assert scrub(shown) == shown


def test_only_personal_details_that_are_committed_already_stay():
    known = {"email": "jo@gmail.com", "full_name": "Jo Smith", "phone": "+1 415 555 2671"}
    others = {"email": "o@gmail.com", "last_name": "Smit", "api_key": "sk-live-9Xk2Lm7Qp4Rt8Vb3Zw6"}
    kept, masked = Scrubber(f"{known} {others['api_key']}").mask([known, others])
    assert kept == known
    assert all(masked[key] != others[key] for key in others)
