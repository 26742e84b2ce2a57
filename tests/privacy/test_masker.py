"""What the masker takes for a secret, and what it leaves alone."""

import json
import random

import pytest

from evalbot.checks.finding import Finding
from evalbot.privacy.known import KNOWN
from evalbot.privacy.masker import MaskedFile, masked, with_stand_ins, without_keys
from evalbot.records.masking import masked_report
from evalbot.results import CheckResult, EvalResult, Report, ToolCall
from evalbot.wording import shorten
from tests.support.credentials import CARD, CREDENTIALS, SECRET


@pytest.mark.parametrize("mask", [masked, with_stand_ins])
@pytest.mark.parametrize("value", CREDENTIALS.values(), ids=CREDENTIALS)
def test_a_credential_goes_as_data_and_as_json_in_a_text(value, mask):
    for form in (value, json.dumps(value)):
        shown = mask(form)
        if form is value or not isinstance(value, list):
            assert SECRET not in json.dumps(shown)
        assert mask(shown) == shown
    json.loads(shown)


@pytest.mark.parametrize(
    "value",
    [
        {"token": "ETH", "max_token": 4096, "tokens": ["tokenization"], "pass": 120},
        {"key": "PROJ-1234", "s3_key": "uploads/2026/a1", "idempotency_key": "a1b2c3d4e5f6a7b8"},
        {"outputKey": "rows.updated", "authorization": "=Bearer {{ $json.token }}"},
        {"authorization": "approved", "cookie": "chocolate chip", "credentials": "PhD"},
        {"name": "colour", "value": "a1b2c3d4e5f6a7b8", "nextPageToken": "a1b2c3d4e5f6a7b8"},
        {"api_key": "{{ env.KEY }}", "password": "", "secret": "${SECRET}", "signature": "Al, CEO"},
        {"order_id": CARD.replace(" ", ""), "score": 0.4111111111111111, "at": 1772355600000},
        "client = Client(api_key=os.environ['KEY'], token=token, secret=settings.secret)",
        "def login(password: str, api_key: str | None = None): return sorted(x, key=len)",
        'input("Password: ") + "!"; {token: "ETH"}; https://a.example/?key=colour&page=2',
        "w/sk-locale-translation-2 4111 1111 1111 1112 order 4111111111111111 spin: 1234",
    ],
)
def test_what_only_sounds_like_a_secret_stays(value):
    assert masked(value) is value
    assert with_stand_ins(value) is value


def test_a_card_gets_a_valid_number_of_the_same_layout():
    value = {"said": f"Use {CARD}.", "card_number": int(CARD.replace(" ", ""))}
    assert masked(value) == {"said": "Use [redacted].", "card_number": "[redacted]"}
    shown = with_stand_ins(value)
    assert shown == {"said": "Use 4500 0000 0000 0015.", "card_number": 4500000000000015}
    assert with_stand_ins(shown) is shown


def test_variables_are_known_by_name_or_shape_but_no_word_or_path_is(tmp_path):
    (tmp_path / ".env.local").write_text('export MAIL_PASSWORD="two words 1"\nMODEL=gpt-large-2\n')
    KNOWN.add_env_files(tmp_path)
    KNOWN.add_variables(
        {
            "SHOP_TOKEN": "first-value",
            "DATABASE_URL": "postgres://app:second-value@db/app",
            "POSTGRES_PASSWORD": "postgres",
            "GOOGLE_APPLICATION_CREDENTIALS": "/home/al/app.json",
        }
    )
    assert masked("two words 1, first-value, second-value") == ", ".join(["[redacted]"] * 3)
    assert masked(text := "postgres gpt-large-2 /home/al/app.json") == text


def test_a_known_secret_goes_when_encoded_or_cut_short():
    KNOWN.add('a/b "c" 0123456789')
    assert masked("a%2Fb%20%22c%22%200123456789") == "[redacted]"
    assert masked(json.dumps('a/b "c" 0123456789')) == '"[redacted]"'
    assert masked(shorten('got a/b "c" 0123456789', 18)) == "got …"


def test_a_dummy_key_is_masked_in_values_and_not_in_ids_or_outcomes():
    KNOWN.add("placeholder")
    KNOWN.add("regression")
    result = EvalResult(
        id="w/placeholder",
        workflow="w",
        step="placeholder",
        file="evals/w/placeholder.yaml",
        verdict="regression",
        output="a placeholder",
        calls=[ToolCall(tool="t", source="live", answer={"api_key": SECRET})],
        checks=[CheckResult(name="contains x", outcome="failed", actual=f"it is {SECRET}")],
    )
    [shown] = masked_report(Report(command="run", evals=[result])).evals
    assert (shown.output, shown.checks[0].actual) == ("a [redacted]", "it is [redacted]")
    kept = {"id", "step", "file", "verdict"}
    assert shown.model_dump(include=kept) == result.model_dump(include=kept)
    assert result.output == "a placeholder"
    assert without_keys("w/placeholder: regression") == "w/placeholder: regression"


def test_any_masked_file_is_restored_to_the_byte():
    pieces = [json.dumps(value) for value in CREDENTIALS.values()]
    pieces += ["[redacted-secret-1]", "redacted-secret-2", "[redacted]", "7", CARD, "x = 1"]
    chance = random.Random(0)
    for _ in range(100):
        text = "\n".join(chance.sample(pieces, 6))
        file = MaskedFile(text)
        assert file.restored(file.shown) == text
        assert masked(file.shown) == file.shown


def test_a_long_value_and_many_values_go_whole():
    assert masked(f"?token={SECRET * 100}&a=1") == "?token=[redacted]&a=1"
    assert SECRET not in masked(" ".join(f"password={SECRET}{n}x" for n in range(1500)))


@pytest.mark.parametrize("value", CREDENTIALS.values(), ids=CREDENTIALS)
def test_no_cut_leaves_a_part_of_a_secret(value):
    text = value if isinstance(value, str) else json.dumps(value)
    for limit in range(1, len(text) if SECRET not in masked(text) else 0):
        assert SECRET[:5] not in masked(shorten(text, limit)), limit


# Too short to be told by anything but its name.
SHORT = SECRET[:12]


@pytest.mark.parametrize(
    "form",
    [
        'OPENAI_API_KEY: str = "§"',
        "password: Optional[str] = '§'",
        'token: str | None = "§"',
        'api_key: SecretStr = SecretStr("§")',
        'db_password: str = Field(default="§")',
        'PASSWORD      = b"§"',
        'API_KEY = (\n    "§"\n)',
        'API_KEY = """§"""',
        'connect(os.getenv("DB_PASSWORD", "§"))',
        'x = os.environ.get(\n    "DB_PASSWORD",\n    default="§",\n)',
        'PASSWORD = os.getenv("DB", "§")',
        'x = os.environ.get("API_TOKEN") or "§"',
        'API_TOKEN = given or os.environ.get("A") or "§"',
        "const apiKey: string = '§';",
        "const apiKey = `§`;",
        "connect(process.env.DB_PASSWORD || '§')",
        'use(process.env["API_TOKEN"] ?? "§")',
        "{ apiKey: process.env.OPENAI ?? `§` }",
        "headers.set('x-api-key', '§')",
        "run -p ${DB_PASSWORD:-§}",
        "**Password:** §",
        "**Password**: §",
        "- **API Key:** `§`",
        "password: `§`",
        "Log in with the password `§`.",
        "Your API key is §.",
        "Your password is: **§**",
        "The password for bob is “§”",
        "Your password has been reset to §",
        "Recovery code: §",
        "[('x-api-key', '§')]",
        '"name": "X-API-KEY",\n-      "value": "§"',
        "- name: X-API-KEY\n  value: §",
        "| User | Password |\n|---|---|\n| bob | § |",
        "| User | bob |\n| Password | § |",
        'user,password,city\r\n"Bo, Jr",§,Rome\r\n',
        {"password_hash": "§", "recovery_codes": ["§"]},
        {"cols": ["user", "password"], "rows": [["bob", "§"]]},
        {"rows": [["§", "bob"]], "columns": [{"name": "password"}, {"name": "user"}]},
        {"values": [["User", "API key"], ["bob", "§"]]},
        [["user", "bob"], ["password", "§"], ["city", "Rome"]],
        {"queryParameters": {"parameters": [{"name": "key", "value": "§"}]}},
        {"leftValue": "={{ $json.headers['x-api-key'] }}", "rightValue": "§"},
    ],
    ids=str,
)
def test_a_named_secret_goes_and_nothing_round_it(form):
    def filled(value):
        return json.loads(json.dumps(form, ensure_ascii=False).replace("§", value))

    assert masked(filled(SHORT)) == filled("[redacted]")
    assert with_stand_ins(filled(SHORT)) == filled("redacted-secret-1")
    assert masked(shown := filled("[redacted]")) is shown


@pytest.mark.parametrize(
    "value",
    [
        "Reset your password: https://shop.example/reset",
        "**Forgot your password:** shop.example/reset2. Get an API key: https://a.example/v1",
        {"reset_password": "https://shop.example/reset"},
        "Your API key is invalid. The password was changed. **Password:** required",
        "password: `string`; set the secret `OPENAI_API_KEY`; the password `field`",
        'Type your password or "skip". FIELDS = ("password", "address_line1")',
        'def f(password: str, mode = "fast"): return os.getenv("API_KEY", "")',
        'class Secret:\n    """Holds one."""\nkey = row.get("key", "colour")',
        '__all__ = ["Auth", "AppAuthentication"]',
        "| Field | Type |\n|---|---|\n| password | string |",
        {"cols": ["password", "user"], "rows": [], "required": ["password", "email"]},
    ],
    ids=str,
)
def test_text_and_code_that_only_speak_of_secrets_stay(value):
    assert masked(value) is value


@pytest.mark.parametrize(
    ("line", "part"),
    [
        ("DATABASE_URL=postgres://u:first%40value1@db/x", "first@value1"),
        ("DB=Server=db;User Id=sa;Password=first.value;", "first.value"),
        ("DB='Server=db;Pwd={first;value1}'", "first;value1"),
        ("API_KEYS=first1value,second2value # both", "second2value"),
        ('SHOP_TOKENS=["first1value", "second2value"]', "first1value"),
        ("BASIC_AUTH=administrator:first1value", "first1value"),
        ("AUTHORIZATION=Basic YWw6Zmlyc3QxdmFsdWU=", "first1value"),
    ],
)
def test_a_part_of_a_variable_is_known_however_deep_its_file_lies(tmp_path, line, part):
    for folder, text in {"apps/shop/api": line, "node_modules/a": "SECRET=theirs-1234"}.items():
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / ".env").write_text(f"{text}\n")
    KNOWN.add_env_files(tmp_path)
    rest = "administrator both theirs-1234"
    assert masked(f"{part} {rest}") == f"[redacted] {rest}"


@pytest.mark.parametrize(
    "name",
    [
        "PASSWORD",
        "passphrase",
        "secret",
        "recovery_code",
        "backup_code",
        "mfa_code",
        "seed_phrase",
        "security_answer",
        "db_pwd",
        "credentials",
        "auth",
        "cookie",
        "api_key",
        "token",
        "signature",
        "pin",
        "otp",
        "cvv",
    ],
)
def test_each_name_is_found_after_letters_whose_lower_case_is_longer(name):
    before = f"İİ é😀 spinning keys; {name}="
    assert masked(f'{before}"a1b2c3d4e5f6a7b8c9d0e1"') == f'{before}"[redacted]"'


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_an_env_file_is_read_with_any_line_ends(tmp_path, end):
    (tmp_path / ".env").write_bytes(f"# Ours{end}API_KEY={SECRET}{end}REGION=west{end}".encode())
    KNOWN.add_env_files(tmp_path)
    assert masked(f"It is {SECRET} in west") == "It is [redacted] in west"


def test_a_struct_is_masked_like_any_record():
    finding = Finding(False, {"password": SECRET}, "kept")
    assert masked(finding) == Finding(False, {"password": "[redacted]"}, "kept")


@pytest.mark.parametrize("around", ['"name": "text", ', "prose "])
def test_a_key_goes_from_a_long_rendered_text(around):
    key, filler = "ghp_" + "Ab1" * 12, around * 5000
    assert without_keys(f'{filler}"{key}" {filler}') == f'{filler}"[redacted]" {filler}'
