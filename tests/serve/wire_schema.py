"""The arguments and results of every operation, as they cross the wire.

`wire_schema.json` holds them as they were last agreed. To rewrite it: python -m tests.serve.wire_schema
"""

import inspect
import json
import re
from pathlib import Path
from types import NoneType
from typing import get_args, get_origin

from nafuda.backend import codec, wire
from nafuda.web.registry import OPERATIONS

FILE = Path(__file__).with_suffix(".json")


def describe():
    """A name that ends in ? may be left out. A record's label is only this file's way of referring to it."""
    records = {}

    def type_of(annotation):
        if len(members := codec.union_members(annotation)) > 1:
            tagged = codec.record_choices(annotation) if len(codec.record_choices(annotation)) > 1 else {}
            tags = {record: f"{name}=" for name, record in tagged.items()}
            return " | ".join(tags.get(member, "") + type_of(member) for member in members)
        if codec.is_record(annotation):
            label = f"<{annotation.__module__.removeprefix('nafuda.')}.{annotation.__name__}>"
            records[label] = {
                name + "?" * (name not in annotation._required): type_of(field)
                for name, field in codec.annotations_of(annotation).items()
            }
            return label
        if origin := get_origin(annotation):
            return f"{origin.__name__}[{', '.join(map(type_of, get_args(annotation)))}]"
        return {NoneType: "None", ...: "..."}.get(annotation) or getattr(
            annotation, "__name__", repr(annotation)
        )

    def signature_of(function):
        types = codec.annotations_of(function)
        _, *parameters = inspect.signature(function).parameters.values()
        arguments = {p.name + "?" * (p.default is not p.empty): type_of(types[p.name]) for p in parameters}
        return {**arguments, "return": type_of(types["return"])}

    operations = {name: signature_of(each.function) for name, each in sorted(OPERATIONS.items())}
    operations["(every request)"] = {"call": type_of(wire.Call)}
    return {"protocol": wire.PROTOCOL, "operations": operations, "records": dict(sorted(records.items()))}


def facts(schema):
    """One line for each argument and field, by its path from an operation, so moving a class changes none."""

    def walk(path, fields):
        for name, text in fields.items():
            here = f"{path}.{name.rstrip('?')}"
            yield f"{here}: {re.sub('<.*?>', 'record', text)}"
            if name.endswith("?"):
                yield f"{here} may be left out"
            for tag, label in re.findall(r"(\w+=)?(<.*?>)", text):
                yield from walk(here + (tag and f"[{tag[:-1]}]"), schema["records"][label])

    return {fact for name, fields in schema["operations"].items() for fact in walk(name, fields)}


if __name__ == "__main__":
    FILE.write_text(json.dumps(describe(), indent=1) + "\n")
