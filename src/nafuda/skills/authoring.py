"""Writing a skill file."""

from __future__ import annotations

import os
from collections.abc import Sequence

import yaml

from nafuda.base.errors import BadInput, Error, NotAllowed
from nafuda.base.files import write_atomically
from nafuda.base.secrets import mask
from nafuda.base.text import one_line, printable, size, storable
from nafuda.base.words import fold, parts
from nafuda.skills import document
from nafuda.skills.reader import LONGEST_DESCRIPTION, LONGEST_NAME, MAX_TRIGGERS, is_valid_name
from nafuda.skills.skill import Skill

LARGEST_BODY, LONGEST_TRIGGER = 256 * 1024, 200


def place(root: str, folder: str, name: str, present: list[Skill], *, replace: bool) -> str:
    """Where in `folder` the skill of this name is, or is to go."""
    if not is_valid_name(name):
        example = "-".join(parts(name[:LONGEST_NAME])) or "roll-back"
        raise BadInput(
            f"{name[:100]!r} cannot name a skill. Use at most {LONGEST_NAME} lower-case letters, digits and "
            f"single hyphens, as in {example!r}."
        )
    path = next((skill.path for skill in present if fold(skill.name) == fold(name)), "")
    if not path:
        path = os.path.join(folder, name, document.FILE_NAME)
        if other := next((skill for skill in present if skill.path == path), None):
            raise BadInput(f"{path} already holds the skill {other.name!r}. Choose another name.")
    if os.path.lexists(path) and not replace:
        raise BadInput(f"{path} already exists. Edit it, or choose another name.")
    settings = os.path.join(root, ".nafuda")
    if os.path.realpath(path) != os.path.join(os.path.realpath(settings), os.path.relpath(path, settings)):
        raise NotAllowed(f"{path} leads through a link, to a file that others may use. Edit it where it is.")
    return path


def write(path: str, name: str, description: str, body: str, triggers: Sequence[str]) -> None:
    description, body = one_line(storable(description)), printable(storable(body)).strip("\n")
    phrases = [
        one_line(storable(phrase)) for phrase in ([triggers] if isinstance(triggers, str) else triggers)
    ]
    if not 0 < len(description) <= LONGEST_DESCRIPTION:
        raise BadInput(
            f"A skill needs a description of 1 to {LONGEST_DESCRIPTION:,} characters. "
            "Say what it does and when to use it."
        )
    if not body.strip() or size(body) > LARGEST_BODY:
        raise BadInput(f"A skill needs a body of 1 to {LARGEST_BODY:,} bytes. Give its steps.")
    if len(phrases) > MAX_TRIGGERS or any(len(text) > LONGEST_TRIGGER or not parts(text) for text in phrases):
        raise BadInput(
            f"A skill takes at most {MAX_TRIGGERS} triggers, each a phrase of at most {LONGEST_TRIGGER} "
            "characters with a word in it. Give the words that a prompt would use."
        )
    fields: dict[str, object] = {"name": name, "description": _masked(description)}
    if phrases:
        fields["triggers"] = [_masked(text) for text in phrases]
    header = yaml.safe_dump(fields, allow_unicode=True, sort_keys=False, width=4 * LONGEST_DESCRIPTION)
    try:
        write_atomically(path, f"---\n{header}---\n\n{_masked(body)}\n")
    except OSError as error:
        raise Error(f"{path} cannot be written: {error.strerror}. Check its folder's permissions.") from None


def _masked(text: str) -> str:
    return mask(text)[0]
