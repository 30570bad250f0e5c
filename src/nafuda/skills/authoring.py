"""Writing a skill file."""

import os
from collections.abc import Sequence

import yaml

from nafuda.base.errors import BadInput, Error, NotAllowed
from nafuda.base.files import write_atomically
from nafuda.base.secrets import mask
from nafuda.base.text import one_line, printable, size, storable
from nafuda.base.words import fold, parts
from nafuda.skills.files import FILE_NAME
from nafuda.skills.reader import (
    MAX_DESCRIPTION_CHARACTERS,
    MAX_NAME_CHARACTERS,
    MAX_TRIGGERS,
    is_valid_name,
    join_items,
)
from nafuda.skills.skill import Skill

MAX_BODY_BYTES = 256 * 1024
MAX_TRIGGER_CHARACTERS = 200


def choose_path(root: str, folder: str, name: str, existing: list[Skill], *, replace: bool) -> str:
    """Return the path in `folder` for the skill of this name. Raises if it may not be written."""
    if not is_valid_name(name):
        example = "-".join(parts(name[:MAX_NAME_CHARACTERS])) or "roll-back"
        raise BadInput(
            f"{name[:100]!r} cannot name a skill. Use at most {MAX_NAME_CHARACTERS} lower-case letters, "
            f"digits and single hyphens, as in {example!r}."
        )
    path = next((skill.path for skill in existing if fold(skill.name) == fold(name)), "")
    if not path:
        path = os.path.join(folder, name, FILE_NAME)
        if other := next((skill for skill in existing if skill.path == path), None):
            raise BadInput(f"{path} already holds the skill {other.name!r}. Choose another name.")
    if os.path.lexists(path) and not replace:
        raise BadInput(f"{path} already exists. Edit it, or choose another name.")
    base = os.path.join(root, ".nafuda")
    if os.path.realpath(path) != os.path.join(os.path.realpath(base), os.path.relpath(path, base)):
        raise NotAllowed(f"{path} leads through a link, to a file that others may use. Edit it where it is.")
    return path


def write(path: str, name: str, description: str, body: str, triggers: Sequence[str]) -> None:
    """Check the skill against the limits, mask any secrets in it, and write its file."""
    description, body = one_line(storable(description)), printable(storable(body)).strip("\n")
    phrases = [
        one_line(storable(phrase)) for phrase in ([triggers] if isinstance(triggers, str) else triggers)
    ]
    if not 0 < len(description) <= MAX_DESCRIPTION_CHARACTERS:
        raise BadInput(
            f"A skill needs a description of 1 to {MAX_DESCRIPTION_CHARACTERS:,} characters. "
            "Say what it does and when to use it."
        )
    if not body.strip() or size(body) > MAX_BODY_BYTES:
        raise BadInput(f"A skill needs a body of 1 to {MAX_BODY_BYTES:,} bytes. Give its steps.")
    if len(phrases) > MAX_TRIGGERS or any(
        len(text) > MAX_TRIGGER_CHARACTERS or not parts(text) for text in phrases
    ):
        raise BadInput(
            f"A skill takes at most {MAX_TRIGGERS} triggers, each a phrase of at most "
            f"{MAX_TRIGGER_CHARACTERS} characters with a word in it. Give the words that a prompt would use."
        )
    fields: dict[str, object] = {"name": name, "description": mask(description)[0]}
    if phrases:  # the specification allows only strings in metadata
        fields["metadata"] = {"triggers": join_items(mask(text)[0] for text in phrases)}
    try:
        write_atomically(path, f"---\n{_dump_header(fields)}---\n\n{mask(body)[0]}\n")
    except OSError as error:
        raise Error(f"{path} cannot be written: {error.strerror}. Check its folder's permissions.") from None


def _dump_header(fields: dict[str, object]) -> str:
    """Return YAML with no --- in it, which the specification's own parser takes for the header's end."""
    style = '"' if "---" in str(fields) else None
    text = yaml.safe_dump(fields, allow_unicode=True, sort_keys=False, width=10**6, default_style=style)
    return text.replace("---", r"--\x2d")
