"""Seeded text that a careless writer would split, expand, drop or take for something else."""

import random

_PIECES = [
    *" \t\n\r\\'\"`$%&*;:=#!<>|~,?@[]{}()-",
    *("{{ 7 * 7 }}", "{% raw %}", "{#", "#jinja2:", "${HOME}", "$(id)", "%h", "\\n", "\\u0041"),
    *("&amp;", "]]>", "<!--", "---", ": ", " #", "' OR '1'='1", "--", "\\\n"),
    *("true", "no", "null", "007", "1e3", "0x1F", "1:30", "1_000", "2027-01-15", "word"),
    *("é", "e\u0301", "日本", "😀", "\xa0", "\x85", "\u2028", "\x7f", "\ufeff"),
]


def texts(count, seed=0):
    """Every piece alone, and then `count` mixtures."""
    pick = random.Random(seed)
    mixed = ("".join(pick.choices(_PIECES, k=pick.randint(2, 6))) for _ in range(count))
    return ["", *_PIECES, *mixed]
