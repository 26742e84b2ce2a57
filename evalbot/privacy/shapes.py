"""Tells secrets that nobody configured by their shape, or by the name that they go by."""

import functools
import re
from collections.abc import Iterable, Iterator

MASK = "[redacted]"
STAND_IN = "redacted-secret-"

Span = tuple[int, int]

_LONG = 10_000

# A stretch that no word has, which tells a key from a name such as `sk-locale-names-2`.
_RANDOM = r"(?=[\w-]{0,60}?(?=[^\W_]{0,7}[A-Z\d])[^\W_]{8})"
_KEYS = (
    (("sk-",), rf"sk-{_RANDOM}[\w-]{{16,}}"),
    (("k_live_", "k_test_"), r"[sr]k_(?:live|test)_\w{8,}"),
    (
        ("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "_pat_", "hf_", "npm_", "gsk_", "whsec_", "shpat"),
        rf"(?:gh[pousr]|github_pat|hf|npm|gsk|whsec|shpat)_{_RANDOM}\w{{20,}}",
    ),
    (
        ("glpat-", "xox", "xapp-", "xai-", "pypi-", "pplx-", "tvly-", "GOCSPX-"),
        rf"(?:glpat|xox[a-z]|xapp|xai|pypi|pplx|tvly|GOCSPX)-{_RANDOM}[\w-]{{16,}}",
    ),
    (("AKIA", "ASIA"), r"(?:AKIA|ASIA)[A-Z\d]{16}\b"),
    (("AIza", "ya29."), r"(?:AIza|ya29\.)[\w-]{30,}"),
    (("SG.",), r"SG\.[\w-]{16,}\.[\w-]{16,}"),
    (("eyJ",), r"eyJ[\w-]{6,}\.[\w-]{6,}\.[\w-]*"),
)
# Each is tried only on a text that holds one of its hints. The secret is its first group.
_UNMISTAKABLE = (
    *((hints, rf"(?:(?<![\w-])|(?<=\\[nrt])|(?<=%3D))({shape})") for hints, shape in _KEYS),
    (
        ("PRIVATE KEY",),
        r"(-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?:[\w\s+/=:,]|-(?!-)|\\+[nr/])*"
        r"(?:-----END [A-Z ]*-----)?)",
    ),
    (("hooks.slack.com",), r"hooks\.slack\.com/(?:services|triggers|workflows)/([\w/]+)"),
    (("/api/webhooks/",), r"discord(?:app)?\.com/api/webhooks/\d+/([\w-]+)"),
    ((":AA",), r"\d{8}:(AA[\w-]{30,})"),  # A Telegram bot's token
    (("$2",), r"(\$2[abxy]\$\d\d\$[\w./]{16,})"),  # Hashes of passwords
    (("$argon2",), r"(\$argon2(?:id|i|d)\$[\w$=,+/]{16,})"),
)
_LIKELY = (
    (("://",), r"://[^\s/:@\"]{0,200}:([^\s/\"]{1,200})@"),
    (("://",), r"://([^\W_]{20,200})@"),
    (("Bearer ", "Basic "), r"\b(?:Bearer|Basic) (?=[\w.~+/=-]{0,200}[\d=])([\w.~+/=-]{8,})"),
    (("curl ",), r"curl [^\n]{0,500}?(?<= )(?:-u|--user) [\"']?[^\s:]{0,100}:([^\s\"']+)"),
)

_PASSWORD = (
    r"pass(?:word|wd|phrase|code)(?:[_ -]?(?:hash|digest|salt|confirm(?:ation)?))?|secret"
    r"|(?:recovery|backup|mfa)[_ -]?codes?|(?:recovery|seed)[_ -]?phrase|security[_ -]?answer"
)
_NAME_ENDINGS = (
    rf"{_PASSWORD}|pass|pwd|credentials?|auth(?:orization)?|cookie|key|token|sig(?:nature)?"
    r"|pin|otp|cv[vc]"
)
# Each of those starts with one of these.
_NAME_STARTS = (
    *("pass", "secr", "secu", "pwd", "credent", "auth", "cookie", "key", "token", "sig", "pin"),
    *("otp", "cv", "recovery", "backup", "mfa", "seed"),
)
_VALUE = (
    r"\"(?P<double>(?:[^\"\\\n]|\\.){1,4096})\"|\\\"(?P<escaped>[^\"\\\n]+)|'(?P<single>[^'\\\n]+)'"
    r"|`(?P<ticked>[^`\s]{1,4096})`|\*\*(?P<bold>[^*\s]{1,200})\*\*|“(?P<curly>[^”\n]{1,200})”"
    r"|(?P<bare>(?:(?:Bearer|Basic|Token|Bot|ApiKey) )?[^\s&\"'`\\;,<]{0,200}[^\s&\"'`\\;,<.)}])"
)
_REST_OF_VALUE = r"[^\s&\"'`\\;,<]*[^\s&\"'`\\;,<.)}]"
_NAMED = (
    # The name's end, and what stands between it and its value.
    rf"(?i)(?:{_NAME_ENDINGS})(?P<link>"
    r"\\?[\"']?(?:,|\r?\n)[\s+-]{0,60}\\?[\"']?value\\?[\"']?: ?"
    r"|:(?:\*\*?|__) {1,8}|(?:\\?[\"']|\*\*?|__|`)?\]?(?: ?(?:=>|:-?|={1,3}) {0,8}"
    r"|(?: for [^\s]{1,60})? (?:is|was|(?:is |was |has been )?(?:(?:re)?set|changed) to)"
    r"(?: now)?:? )|>| (?=`)"
    rf")(?=(?:{_VALUE}))"
)
_GAP = r"\s{0,40}"
_OR = rf"{_GAP}(?:\bor\b|\|\||\?\?){_GAP}"
_TYPE = r"[\w.&]{1,40}(?:\[[^\]\n]{1,60}\]{1,2})?(?: ?\| ?\w{1,20}){0,3}"
_LOOKUP = r"[\w.$?]{1,80}(?:[(\[][^()\[\]\n]{0,80}[)\]])?"
_DEFAULT = rf"{_GAP}(?:default(?:_?value)? ?= ?)?"
_IN_SOURCE = (
    rf"(?i)(?:{_NAME_ENDINGS})(?=(?:"
    # `KEY: str = "…"`, `key = given or "…"` and `KEY = getenv("A", "…")`
    rf"(?P<assigned>[\"']?\]?(?:(?:: ?{_TYPE})? {{0,40}}(?::|\|\||\?\?)?={_GAP}|: {{0,40}})"
    rf"(?:\({_GAP})?(?:{_LOOKUP}{_OR}){{0,3}}(?:(?:Secret\w{{0,8}}|Field)\({_DEFAULT}"
    rf"|[\w.]{{0,40}}(?:env|get|config)\({_GAP}[\"'][\w.-]{{1,80}}[\"'],{_DEFAULT}){{0,2}})"
    # `env.KEY || "…"`
    rf"|[\"']?[)\]]?{_OR}"
    # `getenv("KEY", "…")` and `("x-api-key", "…")`
    rf"|(?P<paired>[\"'],{_DEFAULT})"
    r")[bru]?(?P<quote>\"{3}|'{3}|[\"'`])(?P<value>(?:(?!(?P=quote))[^\\\n]|\\.){1,4096})(?P=quote))"
)
_CARD = r"(?<![\w.#/+-])[2-6]\d{3}(?:\d{10,12}|([ -])\d{4,6}\1\d{4,5}(?:\1\d{4})?)(?![\w-]|\.\d)"
_ISSUED = r"(?:4\d|5[1-5]|2[2-7]|35|6[0245])\d{14}|3[47]\d{13}|3[068]\d{12}"
_REFERENCE = (
    r"(?i)(?:order|invoice|tracking|ref(?:erence)?|sku|ticket|serial|imei|(?:\b|_)id)"
    r"(?:[ _]?(?:number|no\.?|id))?[\"': #=]{0,4}$"
)
_SCHEME = re.compile(r"(?:Bearer|Basic|Token|Bot|ApiKey) +", re.I)
# A stand-in, a template, a variable, or what somebody else has masked.
_NO_VALUE = rf"\[?{STAND_IN}\d+\]?|\[redacted\]?|[*x.…]+|\$?\{{.*|\$[A-Z_(].*|=.*\{{\{{.*|<.*>|%s|"
# What follows `name=` in source code.
_CODE = r"[\w.]*[(\[].*|[A-Za-z]*[._][A-Za-z._]*|[Nn]one|null|[Tt]rue|[Ff]alse|undefined|await|new"
_IDENTIFIER = r"[a-z]+(?:[_-][a-z]+)+_?\d?|[a-z]*(?:[A-Z][a-z]{2,})+"
_ADDRESS = r"(?:https?://|www\.|[a-z\d.-]+\.[a-z]{2,}/).*"
_NO_LITERAL = rf"{_CODE}|{_ADDRESS}|[Ss]tr(?:ing)?|required|optional|missing|incorrect|invalid"

# Most runs need few of the patterns, so none is compiled before it is.
_compiled = functools.cache(lambda pattern: re.compile(pattern, re.ASCII))


def keys_in(text: str) -> Iterator[Span]:
    """Where it holds what can be nothing but a key."""
    return _matches(_UNMISTAKABLE, text)


def secrets_in(text: str) -> list[Span]:
    """Where it holds keys, and values that their surroundings give away. They may overlap."""
    spans: list[Span] = []
    if _any_hint().search(text):
        shaped = (*keys_in(text), *_matches(_LIKELY, text))
        spans += (span for span in shaped if not is_placeholder(text[slice(*span)]))
    if may_name_a_secret(text):
        starts = _name_starts(text)
        spans += _named_in(text, starts)
        if "'" in text or '"' in text or "`" in text:
            spans += _in_source(text, starts)
    return spans


def may_name_a_secret(text: str) -> bool:
    return bool(_any_name().search(text.lower()))


def cards_in(text: str, name: str = "") -> list[Span]:
    """Where it holds the numbers of payment cards. One in ten order numbers looks like one."""
    spans: list[Span] = []
    if len(text) < 14 or not _compiled(r"[2-6]\d{3}[ -]?\d{4}").search(text):
        return spans
    for found in _compiled(_CARD).finditer(text):
        digits = re.sub(r"\D", "", found[0])
        before = text[max(0, found.start() - 30) : found.start()] or "_".join(_words(name))
        is_card = _compiled(_ISSUED).fullmatch(digits) and check_digit(digits[:-1]) == digits[-1]
        # Stand-ins are nearly all zeros.
        if is_card and digits[2:10].strip("0") and not _compiled(_REFERENCE).search(before):
            spans.append(found.span())
    return spans


def check_digit(digits: str) -> str:
    """The digit that completes a card's number, by Luhn's rule."""
    total = 0
    for place, digit in enumerate(map(int, reversed(digits))):
        total += digit if place % 2 else sum(divmod(2 * digit, 10))
    return str(-total % 10)


def is_secret(name: str, value: str) -> bool:
    """Whether a field, header or variable of that name holds a secret when it has that value.

    The name of a query's parameter starts with `?`.
    """
    if not (kind := _kind_of(name)) or is_placeholder(secret := without_scheme(value)):
        return False
    if name.lower().endswith("password") and value.startswith(("http://", "https://")):
        return False
    if kind in ("password", "credential") or secret != value:
        return True
    if name.startswith("?") and _is_opaque(value, 8):
        return True
    if kind == "header":
        return "=" in value or _is_opaque(value, 8)
    if kind == "token":
        return _is_opaque(value, 8)
    if kind == "named key":
        return _is_opaque(value, 12) and not re.search(r"\.[a-z]{2,4}$|^/", value)
    is_random = all(re.search(part, value) for part in (r"[^\W_]{20}", r"\d", "[A-Za-z]"))
    return is_random and not re.search(r"[\s/.]", value)


def is_secret_pair(name: str, value: str) -> bool:
    """For two texts side by side, which may as well be two names in a list."""
    if not is_secret(name, value) or _compiled(_IDENTIFIER).fullmatch(value):
        return False
    return _is_literal(name, ",", value)


def names_a_secret(name: str) -> bool:
    return _kind_of(name) is not None


def is_secret_number(name: str, number: float) -> bool:
    return _kind_of(name) == "password" and abs(number) >= 100


def is_placeholder(value: str) -> bool:
    return bool(_compiled(_NO_VALUE).fullmatch(value))


def is_word(value: str) -> bool:
    """Whether it could as well be ordinary text, as the dummy key `placeholder` is."""
    return len(value) < 16 and value.isalpha() and (value[1:].islower() or value.isupper())


def is_name(value: str) -> bool:
    """Whether it could as well be an id or a number, as the dummy key `not-needed` is."""
    if re.search("secret|pass|token|key", value):
        return False
    return is_word(value) or bool(_compiled(r"[a-z_./-]{1,19}|\d+").fullmatch(value))


def without_scheme(value: str) -> str:
    """`Bearer abc` is `abc`."""
    scheme = _SCHEME.match(value)
    return value[scheme.end() :] if scheme and " " not in value[scheme.end() :] else value


def _is_opaque(value: str, shortest: int) -> bool:
    return len(value) >= shortest and value.isascii() and " " not in value and not is_word(value)


def _words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name[-80:])]


@functools.lru_cache(maxsize=4096)
def _kind_of(name: str) -> str | None:
    """The further down, the more the value has to look like a secret."""
    words = "_".join(_words(name))
    kinds = {
        "password": rf"(?:{_PASSWORD})s?$|(?:^|_)(?:otp|cv[vc])$|^(?:card_)?pin$|_pwd$",
        "credential": r"(?:api|access|private|secret|signing|encryption|auth|subscription)_?keys?$"
        r"|(?:api|access|auth|refresh|bearer|session|bot|security|private)_?token$",
        None: r"(?:page|next|continuation|cursor|sync)_?token$|(?:public|publishable|cache|sort"
        r"|partition|primary|foreign|idempotency|object|issue|project|row|step|file|s|input|output|field"
        r"|group|lookup|routing|event|feature|flag|label|translation|template|unique)_key$",
        "header": r"(?:authorization|cookies?)$",
        "token": r"(?:token|credentials?)$|(?:^|_)(?:auth|pass|pwd|pat)$",
        "named key": r"_key$",
        "key": r"^key$|(?:^|_)sig(?:nature)?$",
    }
    return next((kind for kind, rule in kinds.items() if _compiled(rule).search(words)), None)


@functools.cache
def _any_hint() -> re.Pattern[str]:
    return _any_of(hint for hints, _ in (*_UNMISTAKABLE, *_LIKELY) for hint in hints)


@functools.cache
def _any_name() -> re.Pattern[str]:
    return _any_of(_NAME_STARTS)


def _any_of(words: Iterable[str]) -> re.Pattern[str]:
    """Looks for each word by a character that is rare in prose, so that the search seldom stops."""
    around: dict[str, list[str]] = {}
    for word in words:
        rare = next(each for each in "_$:/-ABGJKxkvpgfuc" + word[::-1] if each in word)
        before, _, after = map(re.escape, word.partition(rare))
        around.setdefault(re.escape(rare), []).append(f"(?<={before}.){after}")
    return re.compile("|".join(f"{rare}(?:{'|'.join(rest)})" for rare, rest in around.items()))


def _name_starts(text: str) -> list[int]:
    # Outside ASCII, `lower` may change the length.
    lowered = text.encode("ascii", "replace").decode().lower()
    starts = []
    for word in _NAME_STARTS:
        start = -1
        while (start := lowered.find(word, start + 1)) >= 0:
            starts.append(start)
    return sorted(starts)


def _found_at(starts: list[int], pattern: str, text: str) -> Iterator[re.Match[str]]:
    """As `finditer`, for a pattern that can start nowhere else."""
    match, end = _compiled(pattern).match, 0
    for start in starts:
        if start >= end and (found := match(text, start)):
            end = found.end()
            yield found


def _matches(patterns: tuple[tuple[tuple[str, ...], str], ...], text: str) -> Iterator[Span]:
    # A long text is mostly JSON, whose fields repeat. No hint holds a comma.
    searched = ",".join(set(text.split(","))) if len(text) > _LONG else text
    for hints, pattern in patterns:
        if any(hint in searched for hint in hints):
            yield from (found.span(1) for found in _compiled(pattern).finditer(text))


def _named_in(text: str, starts: list[int]) -> Iterator[Span]:
    """As in JSON, YAML, XML, a header, a URL, source code or a sentence."""
    done = 0
    for found in _found_at(starts, _NAMED, text):
        if found.start() < done:
            continue
        link, group = found["link"], found.lastgroup or ""
        before = text[max(0, found.start() - 60) : found.start("link")]
        name = _name_ending(before)
        start, end = found.span(group)
        value, opener = found[group], before.removesuffix(name)[-1:]
        if link == ">" and opener != "<":
            continue
        if group in ("ticked", "bold"):
            # Markdown sets off names and types in the same way.
            is_stated = link != " " and not _compiled(_NO_LITERAL).fullmatch(value)
            is_found = is_secret_pair(name, value) or (
                is_stated and is_secret(name, value) and not names_a_secret(value)
            )
        elif group != "bare":
            # The quote may be the one that ends a text, as in `input("Password: ") + "!"`.
            is_found = value[0] not in " ),;+" and is_secret(name, value)
        elif link == "=" and opener in ("?", "&"):
            is_found = is_secret(f"?{name}", value)
        elif name.lower().endswith("cookie") and re.match(r"[\w.-]+=[^=]", value):
            is_found = True
            end = start + len(re.split(r"[\n\"'\\]", text[start : start + 4096])[0])
        else:
            is_found = is_secret(name, value) and _is_literal(name, link, value)
        if is_found:
            # A value is judged by its start, so that a long text takes no longer than its length.
            if group == "bare" and (rest := _compiled(_REST_OF_VALUE).match(text, end)):
                end = rest.end()
            done = end
            yield start + len(value) - len(without_scheme(value)), end


def _in_source(text: str, starts: list[int]) -> Iterator[Span]:
    """Texts that code gives to a name, be it only as a default."""
    for found in _found_at(starts, _IN_SOURCE, text):
        before = text[max(0, found.end() - 120) : found.end()]
        name, value = _name_ending(before), found["value"]
        if value[0] in " ),;+" or not is_secret(name, value):
            continue
        start, end = found.span("value")
        opener = before.removesuffix(name).rstrip("\"'").rstrip()
        if found["assigned"]:
            # Right after a colon, a backtick is more likely Markdown than a quote.
            is_found = found["quote"] != "`" or found["assigned"].strip() != ":"
        elif _compiled(r"(?i)(?:env|environ|env\.get|environ\.\w+|config)[.(\[]$").search(opener):
            is_found = True
        else:
            is_first = opener.endswith(("(", "[")) or not found["paired"]
            is_found = is_first and is_secret_pair(name, value)
        if is_found:
            yield start + len(value) - len(without_scheme(value)), end


def _name_ending(text: str) -> str:
    """The name that the text ends with. In prose it may be two words, as `API key` is."""
    two_words = rf"(?i)\b(?:(?:api|access|secret|private|auth|license) (?:key|token)|{_PASSWORD})$"
    name = re.split(r"\\[nrt]|[^\w-]", text)[-1]
    found = _compiled(two_words).search(text[-30:])
    return found[0] if found and " " in found[0] else name


def _is_literal(name: str, link: str, value: str) -> bool:
    """Whether what follows a name without quotes is its value, and neither code nor prose."""
    if without_scheme(value) != value:
        return _is_opaque(without_scheme(value), 8)
    if _compiled(_CODE).fullmatch(value) or (_kind_of(value) and value.isidentifier()):
        return False
    if link in ("=", ">", ":-"):
        return True
    if _compiled(_ADDRESS).fullmatch(value):
        return False
    if _kind_of(name) == "password" and value.isdigit():
        return len(value) >= 3
    return _is_opaque(value, 6 if re.search(r"\d", value) else 16)
