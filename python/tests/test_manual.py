"""The manual's Python runs as it is written."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_snippets(page):
    snippets, names = re.findall(r"^```python\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE), {}
    assert snippets
    for snippet in snippets:
        exec(snippet, names)
