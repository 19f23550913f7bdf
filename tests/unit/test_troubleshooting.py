"""The page is of use only while it quotes what the product really says."""

import re

import pytest

from support import ROOT

PAGE = (ROOT / "docs/troubleshooting.md").read_text()
MESSAGES = re.findall(r"(?m)^\| `(.+?)` \|", PAGE.split("\n## Messages\n")[1])


@pytest.fixture(scope="module")
def source():
    patterns = ("controller/**/*.py", "plugins/**/*.py", "roles/**/*.yml")
    text = " ".join(file.read_text() for pattern in patterns for file in ROOT.glob(pattern))
    # A long message goes on in the next line's string.
    return " ".join(re.sub(r'"\n\s+f?"', "", text).split())


@pytest.mark.parametrize("message", MESSAGES)
def test_a_quoted_message_is_one_of_ours(source, message):
    assert re.search(r"\{[^ ].{0,80}?\}".join(map(re.escape, message.split("…"))), source)
