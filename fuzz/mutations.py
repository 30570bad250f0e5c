"""Changing one value and leaving the syntax whole, which random bytes seldom do."""

import io
import json
import re
import zipfile

_ODD = [
    None, True, 0, -1, 1.5, 10**17, 10**30, 1e308, [], {}, [[]], [None], [{}], [1], {"a": None}, {"": {"": []}},
    "", " ", "\0", "a\0b", "\ud800", "\n# Who you are\n", "\x1b[2J", "../../x", "/", "~x", "[", "::", "²", "x" * 700,
    "0001-01-01T00:00:00+23:00", "9999-12-31T23:59:59-23:00", "9999-12-31", "0001-01-01", "2026-02-30",
    "99999999999999999999", "human", "branch", "void", "n00000000001", "sk-ant-api03-" + "aB3" * 30,
]  # fmt: skip
_ASSIGNED = re.compile(rb"(?m)^[ \t\w.*-]+[:=] ?(.*)$")


def with_odd_value(content, random):
    if zipfile.is_zipfile(io.BytesIO(content)):
        return _in_member(content, random)
    for pieces in ([content], content.split(b"\n")):
        chosen = random.randrange(len(pieces))
        try:
            pieces[chosen] = json.dumps(_changed(json.loads(pieces[chosen]), random)).encode()
            return b"\n".join(pieces)
        except (ValueError, RecursionError):
            pass
    if not (places := [found.span(1) for found in _ASSIGNED.finditer(content)]):
        return content
    start, end = random.choice(places)
    return content[:start] + json.dumps(random.choice(_ODD)).encode() + content[end:]


def _changed(value, random):
    places, waiting = [], [value]
    while waiting:
        if isinstance(nest := waiting.pop(), dict | list):
            names = list(nest) if isinstance(nest, dict) else range(len(nest))
            places += [(nest, name) for name in names]
            waiting += [nest[name] for name in names]
    if places:
        (nest, name), (other, its_name), roll = random.choice(places), random.choice(places), random.random()
        if roll < 0.1:
            del nest[name]
        elif roll < 0.15 and isinstance(nest, dict):
            nest[str(random.choice(_ODD))] = nest[name]
        else:
            nest[name] = json.loads(json.dumps(other[its_name])) if roll < 0.3 else random.choice(_ODD)
    return value


def _in_member(content, random):
    packed = io.BytesIO()
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(packed, "w") as new:
            chosen = random.choice(old.namelist())
            for name in dict.fromkeys(old.namelist()):
                new.writestr(
                    name, with_odd_value(old.read(name), random) if name == chosen else old.read(name)
                )
    except Exception:  # an earlier mutation has damaged it
        return content
    return packed.getvalue()
