"""A SKILL.md file as its two parts: front matter between `---` lines, and a body."""

from __future__ import annotations

import os

from nafuda.base.errors import BadInput
from nafuda.base.files import read_text

FILE_NAME = "SKILL.md"
LARGEST = 1024 * 1024


def load(path: str) -> tuple[str, str]:
    """The front matter, if any, padded to keep the file's line numbers; and the body."""
    # A cloned repository must not be able to put a key file into a prompt by linking to it.
    if os.path.islink(path) and not os.path.realpath(path).lower().endswith(".md"):
        raise BadInput(
            f"{path} is a link to something other than a Markdown file. Put the skill's text there."
        )
    text = read_text(path, LARGEST)
    if "\0" in text:
        raise BadInput(f"{path} is not a text file. Save it as UTF-8.")
    lines = text.split("\n")
    start = next((number for number, line in enumerate(lines) if line.strip()), 0)
    if lines[start].startswith("```") and lines[start + 1 : start + 2] == ["---"]:
        raise BadInput(
            f"{path}, line {start + 1}: the front matter is inside a code fence. Remove the fence."
        )
    if lines[start].strip() != "---":
        return "", text.strip("\n")
    for end in range(start + 1, len(lines)):
        if lines[end].rstrip() in ("---", "..."):
            header = "\n" * (start + 1) + "\n".join(lines[start + 1 : end])
            return header, "\n".join(lines[end + 1 :]).strip("\n")
    raise BadInput(f"{path}, line {start + 1}: the front matter is never closed. End it with a line of ---.")
