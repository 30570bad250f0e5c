"""An AIPass passport as the lines of ours, and back. What has no line is kept whole, as an attribute."""

import re
from typing import Any

from nafuda.base.text import one_line
from nafuda.transfer.formats.common.fields import Fields
from nafuda.transfer.records import AgentProfile

KEPT = "aipass.passport"
_LISTS = {"Do": "what_i_do", "Don't": "what_i_dont_do", "Traits": "traits", "Never": "anti_traits"}
_FACET = re.compile(r"(Personality|Also) \((.+?)\): (.*)")


def to_profile(passport: Fields, name: str, description: str | None) -> AgentProfile:
    identity = passport.child("identity")
    role, purpose = identity.text("role"), identity.text("purpose")
    lines = []
    for label, field in _LISTS.items():
        if items := wording(identity.take(field) or passport.take(field)):
            lines.append(f"{label}: {items}")
    personality = identity.take("personality") or {}
    facets = personality if isinstance(personality, dict) else {"summary": personality}
    principles = identity.take("principles") or passport.take("principles") or []
    identity.take("citizen_class")
    for label, values in (("Personality", facets), ("Also", identity.rest())):
        lines += [f"{label} ({one_line(key)}): {wording(value)}" for key, value in values.items() if value]
    lines += [f"- {wording(item)}" for item in (principles if isinstance(principles, list) else [principles])]
    return AgentProfile(
        name=name,
        where=passport.where,
        role=role or "Agent",
        purpose=purpose or description or "Carry on the work that began in AIPass.",
        principles="\n".join(lines),
        attributes={KEPT: passport.raw},
    )


def wording(value: Any) -> str:
    """Any value on one line, since agents edit passports by hand and keep to no shape."""
    if isinstance(value, list):
        return " | ".join(map(wording, value))
    if isinstance(value, dict):
        return " | ".join(f"{one_line(key)}: {wording(item)}" for key, item in value.items())
    return "" if value is None else one_line(str(value))


def to_identity(profile: AgentProfile, kept: dict[str, Any]) -> dict[str, Any]:
    """The `identity` object of a passport, from our lines and the object that was imported."""
    identity = {"citizen_class": "specialist", **kept, "role": profile.role, "purpose": profile.purpose}
    identity |= {field: [] for field in (*_LISTS.values(), "principles")} | {"personality": {}}
    for line in filter(None, map(str.strip, profile.principles.split("\n"))):
        label, _, items = line.partition(": ")
        facet = _FACET.fullmatch(line)
        if label in _LISTS:
            identity[_LISTS[label]] += items.split(" | ")
        elif not facet:
            identity["principles"].append(line.removeprefix("- "))
        elif facet[1] == "Personality":
            identity["personality"][facet[2]] = facet[3]
        elif wording(kept.get(facet[2])) != facet[3]:
            identity[facet[2]] = facet[3]
    return {
        name: value for name, value in identity.items() if value or name not in ("personality", "anti_traits")
    }
