"""Every relative link in the pages leads to a file, and to a heading if it names one."""

import re
from collections import Counter

import pytest

from harness.pages import prose
from harness.sandbox import PROJECT

PAGES = [
    page
    for pattern in ["README.md", "docs/*/*.md", "examples/*.md", "examples/*/*.md"]
    for page in sorted(PROJECT.glob(pattern))
]


def anchors(page):
    """As GitHub makes them. A repeated heading gets a number."""
    seen = Counter()
    for heading in re.findall(r"(?m)^#+ (.*)", prose(page.read_text())):
        anchor = re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
        yield f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor
        seen[anchor] += 1


def resolves(link, page):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(PROJECT)))
def test_the_links_resolve(page):
    text = re.sub(r"`[^`\n]*`", "", prose(page.read_text()))
    links = [link for link in re.findall(r"\]\(([^)\s]+)", text) if not re.match(r"\w+:", link)]

    assert [link for link in links if not resolves(link, page)] == []
