"""Reading the Markdown pages."""

import re

_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def blocks(text, language):
    """The contents of the fenced blocks that are marked as `language`."""
    return [content for mark, content in _BLOCK.findall(text) if mark == language]


def prose(text):
    return _BLOCK.sub("", text)


def section(text, heading):
    return text.split(f"\n## {heading}\n")[1].split("\n## ")[0]
