"""Converting an AIPass passport to the lines of ours, and back. The original is kept whole, as an attribute."""

import re
from typing import Any

from nafuda.base.text import one_line
from nafuda.transfer.formats.common.fields import Fields
from nafuda.transfer.records import AgentProfile

ATTRIBUTE = "aipass.passport"

_LIST_BY_LABEL = {"Do": "what_i_do", "Don't": "what_i_dont_do", "Traits": "traits", "Never": "anti_traits"}
_FACET_LINE = re.compile(r"(?P<label>Personality|Also) \((?P<name>.+?)\): (?P<value>.*)")


def to_profile(passport: Fields, name: str, description: str | None) -> AgentProfile:
    """Return the agent of a passport. `description` is the registry's, for a passport with no purpose."""
    identity = passport.child("identity")
    role, purpose = identity.text("role"), identity.text("purpose")
    lines = []
    for label, field in _LIST_BY_LABEL.items():
        if items := flatten(identity.take(field) or passport.take(field)):
            lines.append(f"{label}: {items}")
    personality = identity.take("personality") or {}
    facets = personality if isinstance(personality, dict) else {"summary": personality}
    principles = identity.take("principles") or passport.take("principles") or []
    identity.drop("citizen_class")
    for label, values in (("Personality", facets), ("Also", identity.rest())):
        lines += [f"{label} ({one_line(key)}): {flatten(value)}" for key, value in values.items() if value]
    lines += [f"- {flatten(item)}" for item in (principles if isinstance(principles, list) else [principles])]
    return AgentProfile(
        name=name,
        where=passport.where,
        role=role or "Agent",
        purpose=purpose or description or "Carry on the work that began in AIPass.",
        principles="\n".join(lines),
        attributes={ATTRIBUTE: passport.raw},
    )


def to_identity(profile: AgentProfile, original: dict[str, Any]) -> dict[str, Any]:
    """Return the `identity` object of a passport, from our lines and the object that was imported."""
    identity = {"citizen_class": "specialist", **original, "role": profile.role, "purpose": profile.purpose}
    identity |= {field: [] for field in (*_LIST_BY_LABEL.values(), "principles")} | {"personality": {}}
    for line in filter(None, map(str.strip, profile.principles.split("\n"))):
        label, _, items = line.partition(": ")
        facet = _FACET_LINE.fullmatch(line)
        if label in _LIST_BY_LABEL:
            identity[_LIST_BY_LABEL[label]] += items.split(" | ")
        elif not facet:
            identity["principles"].append(line.removeprefix("- "))
        elif facet["label"] == "Personality":
            identity["personality"][facet["name"]] = facet["value"]
        elif flatten(original.get(facet["name"])) != facet["value"]:  # unless edited, it keeps its shape
            identity[facet["name"]] = facet["value"]
    optional = ("personality", "anti_traits")
    return {name: value for name, value in identity.items() if value or name not in optional}


def flatten(value: Any) -> str:
    """Return any JSON value on one line, since agents edit their files by hand and keep to no shape."""
    if isinstance(value, list):
        return " | ".join(map(flatten, value))
    if isinstance(value, dict):
        return " | ".join(f"{one_line(key)}: {flatten(item)}" for key, item in value.items())
    return "" if value is None else one_line(str(value))
