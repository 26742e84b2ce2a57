"""Assertions that compute a score from the output, as the Python of a check."""

_GRAMS = """\
from collections import Counter
def grams(words, n):
    return Counter(zip(*(words[i:] for i in range(n))))
"""
_BLEU = """\
import math
own, others = text.lower().split(), [each.lower().split() for each in wanted]
nearest = min((abs(len(other) - len(own)), len(other)) for other in others)[1]
score = min(1, math.exp(1 - nearest / max(len(own), 1)))
for n in range(1, 5):
    shared = max(sum((grams(own, n) & grams(other, n)).values()) for other in others)
    score *= (shared / (len(own) - n + 1) if shared else 1e-7) ** 0.25
"""
_GLEU = """\
def counted(text):
    words = [word.rstrip(".") for word in text.lower().split()]
    return sum((grams(words, n) for n in range(1, 5)), Counter())
def alike(one, other):
    return sum((one & other).values()) / max(sum(one.values()), sum(other.values()), 1)
score = max(alike(counted(text), counted(each)) for each in wanted)
"""
_TOOL_F1 = """\
def names(value):
    if isinstance(value, str):
        for texts in ([value], [s for s in value.splitlines() if s.strip()[:1] in ("{", "[")]):
            found = set()
            for each in texts:
                try:
                    found |= names(json.loads(each))
                except ValueError:
                    pass
            if found:
                break
        return found
    if isinstance(value, dict):
        is_call = value.get("type") == "tool_use" or "functionCall" in value
        value = value.get("tool_calls") or ([value] if is_call else [])
    items = [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []
    calls = [item.get("functionCall") or item.get("function") or item for item in items]
    return {call["name"] for call in calls if "name" in call}
called = names(output)
score = 2 * len(called & set(wanted)) / (len(called) + len(set(wanted)))
"""
_HTML = r"""import re
name = "[a-zA-Z][a-zA-Z0-9-]*"
usual = "a|body|br|button|div|form|h[1-6r]|head|html|img|input|li|link|meta|ol|p|script|span|style"
sure = rf"(?ai)<!doctype\s+html|<({usual}|t[dhr]|table|ul)\b"
weak = [
    rf"<{name}(\s[^>]*)?>",
    rf"</{name}\s*>",
    rf"<{name}(\s[^>]*)?/>",
    r"&([a-zA-Z]+|#[0-9]+|#x[0-9a-fA-F]+);",
    r"<!--[^-]*(-[^-]+)*-->",
    r"\s[a-zA-Z-]+=\s*[\"'][^\"']*[\"']",
]
score = int(sum(bool(re.search(sign, text)) for sign in [sure, sure, *weak]) >= 2)
"""
# By type: the code, and the threshold if there is none.
SCORES = {
    "bleu": (_GRAMS + _BLEU, 0.5),
    "gleu": (_GRAMS + _GLEU, 0.5),
    "tool-call-f1": (_TOOL_F1, 1),
    "contains-html": (_HTML, 1),
}


def code_for(kind: str, wanted: list[str], threshold: float | None) -> str:
    code, usual = SCORES[kind]
    return (
        f"import json\nwanted = {wanted!r}\n"
        "text = output if isinstance(output, str) else "
        'json.dumps(output, separators=(",", ":"), ensure_ascii=False)\n'
        f'{code}return {{"pass": score >= {usual if threshold is None else threshold}, '
        '"score": score, "reason": f"scored {score:.4g}"}'
    )
