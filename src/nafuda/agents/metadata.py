"""A project's name and description, from its own files."""

import json
import os
import re
from contextlib import suppress
from itertools import pairwise
from typing import Any

from nafuda.base import frontmatter, toml
from nafuda.base.errors import BadInput
from nafuda.base.files import read_text
from nafuda.base.text import one_line

_MAX_FILE_BYTES = 2**20
_MAX_README_CHARACTERS = 10_000
# Each manifest, with a table in it that may have a name and a description.
_TABLES = (
    ("pyproject.toml", "project"),
    ("pyproject.toml", "tool", "poetry"),
    ("package.json",),
    ("Cargo.toml", "package"),
    ("Cargo.toml", "workspace", "package"),
)
_READMES = ("README.md", "README.rst", "README.txt", "README")
_GO_MODULE = re.compile(r'(?m)^module\s+"?(?:\S*?/)??([^\s/"]+)(?:/v\d+)?"?(?!\S)')
_SENTENCE = re.compile(r".*?(?:(?<!\be\.g)(?<!\bi\.e)[.!?](?= |$)|[。！？]|$)")


def read_file(root: str, name: str) -> str:
    """Return the text of a file at the root, in whatever letter case it was saved, or "" if it cannot be read."""
    with suppress(BadInput, OSError, StopIteration):
        path = os.path.join(
            root, next(each for each in sorted(os.listdir(root)) if each.lower() == name.lower())
        )
        # A cloned repository must not be able to put another file into a briefing by linking to it.
        if os.path.realpath(path).startswith(os.path.join(os.path.realpath(root), "")):
            return read_text(path, _MAX_FILE_BYTES)
    return ""


def read_manifest(root: str, name: str) -> object:
    """Return what is in a JSON or TOML file at the root. Raises BadInput if it is malformed."""
    text = read_file(root, name)
    try:
        return toml.loads(text) if name.endswith(".toml") else json.loads(text)
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{name} cannot be read: {error}") from None


def read_value(root: str, name: str, *keys: str) -> str:
    """Return the text at a path of keys in a manifest, or ""."""
    with suppress(BadInput, LookupError, TypeError):
        value: Any = read_manifest(root, name)
        for key in keys:
            value = value[key]
        return value.strip() if isinstance(value, str) else ""
    return ""


def find_name(root: str) -> str:
    module = _GO_MODULE.search(read_file(root, "go.mod"))
    return _find_field(root, "name") or (module[1] if module else os.path.basename(root))


def find_description(root: str) -> str:
    """Return the manifest's description, or else the README's first sentence, or ""."""
    readme = next(filter(None, (read_file(root, name) for name in _READMES)), "")
    return _find_field(root, "description") or _first_sentence(readme[:_MAX_README_CHARACTERS])


def _find_field(root: str, field: str) -> str:
    values = (read_value(root, *table, field) for table in _TABLES)
    return next((value for value in values if value not in ("", "Add your description here")), "")  # uv's


def _first_sentence(markdown: str) -> str:
    """Return the first sentence of prose, passing over titles, badges, lists and code."""
    from markdown_it import MarkdownIt  # slow to import

    tokens = MarkdownIt("commonmark").enable("table").parse(frontmatter.skip(markdown)[0])
    for opening, inline in pairwise(tokens):
        if opening.type == "paragraph_open" and not opening.hidden:
            words = (
                " " if "break" in each.type else each.content
                for each in inline.children or ()
                if each.type not in ("image", "html_inline")
            )
            text = one_line("".join(words))
            if text[:1].isalnum() and (sentence := _SENTENCE.match(text)):
                return sentence[0]
    return ""
