"""Random JSON, of the texts and numbers that YAML treats specially."""

PIECES = [
    *("1e3", "007", "NO", "null", "~", "0x1F", ".inf", "12:30", "<<", "---", "...", "", "a", "é"),
    *("😀", "👩‍💻", "\0", "\x7f", "\x85", "\u2028", "\ufeff", "\xa0", "\r", "\t", " ", "\n", "\n"),
    *":#-?,[]{}&*!|>'\"%@`\\",
    *(": ", " #", "two words", "x" * 120),
]


def text(rng):
    return "".join(rng.choices(PIECES, k=rng.choice([1, 1, 2, 3, 6])))


def value(rng, depth=3):
    shape = rng.randrange(6 if depth else 3)
    if shape == 0:
        return rng.choice([None, True, False, 0, -7, 10**30, 1.5, 1e-9, 1e22, 2.0])
    if shape < 3:
        return text(rng)
    items = [value(rng, depth - 1) for _ in range(rng.randrange(4))]
    return items if shape == 3 else {text(rng): item for item in items}
