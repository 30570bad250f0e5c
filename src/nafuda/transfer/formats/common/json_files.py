"""JSON and YAML front matter from outside: errors name their place, and nothing runs or explodes."""

import json
import math
import re
from typing import Any

import yaml

from nafuda.base.errors import BadInput

MAX_DEPTH = 100
MAX_FRONT_MATTER = 2**20
_FRONT_MATTER = re.compile(r"\s*^---[ \t]*\n(.*?)^(?:---|\.\.\.)[ \t]*(?:\n|\Z)", re.DOTALL | re.MULTILINE)
_TYPED_SCALARS = (
    ("null", r"(?:null|Null|NULL|~|)$"),
    ("bool", r"(?:true|True|TRUE|false|False|FALSE)$"),
    ("int", r"-?(?:0|[1-9][0-9]{0,17})$"),
    ("float", r"-?(?:0|[1-9][0-9]{0,17})\.[0-9]+$"),
)


def _finite(number: str) -> float | None:
    return value if math.isfinite(value := float(number)) else None


_DECODER = json.JSONDecoder(strict=False, parse_float=_finite, parse_constant=_finite)


def parse_json(text: str, name: str, first_line: int = 1) -> Any:
    """The value in `text`, which starts at `first_line` of the file called `name`."""
    try:
        value = _DECODER.decode(text)
    except json.JSONDecodeError as error:
        raise BadInput(
            f"{name}, line {first_line + error.lineno - 1}, column {error.colno}: "
            f"this is not valid JSON ({error.msg.removesuffix(' at')}). Correct it there."
        ) from None
    except RecursionError:
        raise too_deep(f"{name}, line {first_line}") from None
    except ValueError:
        raise BadInput(f"{name}, line {first_line}: a number is too long. Put it in quotes.") from None
    if text.count("{") + text.count("[") > MAX_DEPTH and _deeper_than_allowed(value):
        raise too_deep(f"{name}, line {first_line}")
    return value


def _deeper_than_allowed(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        nests = [item for item in level if isinstance(item, dict | list)]
        if not nests:
            return False
        level = [item for nest in nests for item in (nest.values() if isinstance(nest, dict) else nest)]
    return True


def too_deep(where: str) -> BadInput:
    return BadInput(f"{where}: this is nested deeper than the limit of {MAX_DEPTH}. Flatten it.")


class _PlainLoader(yaml.BaseLoader):
    """YAML that gives only JSON values, so `no`, `0123456` and dates stay as they were written."""

    def construct_scalar(self, node: Any) -> str:
        """JSON escapes an emoji as two halves, which PyYAML leaves apart."""
        return super().construct_scalar(node).encode("utf-16", "surrogatepass").decode("utf-16", "replace")

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """A name is text, also where it looks like `2026` or `true`."""
        mapping = super().construct_mapping(node, deep)
        return {name if isinstance(name, str) else json.dumps(name): item for name, item in mapping.items()}


for _tag, _pattern in _TYPED_SCALARS:
    _PlainLoader.add_implicit_resolver(f"!{_tag}", re.compile(_pattern), None)
_PlainLoader.add_constructor("!null", lambda *_: None)
for _tag in ("!bool", "!int", "!float"):
    _PlainLoader.add_constructor(_tag, lambda _, node: _DECODER.decode(str(node.value).lower()))


def parse_yaml(text: str, name: str, first_line: int = 1) -> dict[str, Any]:
    """The mapping in `text`, which starts at `first_line` of the file called `name`."""
    if len(text) > MAX_FRONT_MATTER:
        raise BadInput(f"{name}: the YAML is larger than the limit of 1 MiB. Shorten it.")
    try:
        value = yaml.load(text, _PlainLoader)
    except RecursionError:
        raise too_deep(name) from None
    except (yaml.YAMLError, ValueError) as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", "a stray character")
        line = first_line + (mark.line if mark else 0)
        raise BadInput(
            f"{name}, line {line}: this is not valid YAML ({problem}). Correct it there."
        ) from None
    if not isinstance(value, dict | None):
        raise BadInput(f"{name}, line {first_line}: expected lines of `name: value`. Correct it there.")
    _check_expansion(value, name)
    return value or {}


def _check_expansion(value: Any, name: str) -> None:
    """Aliases let a few lines stand for gigabytes, so the value is measured as it would be written out."""
    waiting, room = [(value, 1)], 4 * MAX_FRONT_MATTER
    while waiting:
        item, depth = waiting.pop()
        room -= len(item) + 1 if isinstance(item, str) else 8
        if room < 0:
            raise BadInput(f"{name}: its YAML aliases expand past the limit of 4 MiB. Write them out.")
        if isinstance(item, dict | list):
            if depth > MAX_DEPTH:
                raise too_deep(name)
            waiting += [(part, depth + 1) for part in (item.values() if isinstance(item, dict) else item)]


def split_front_matter(text: str, name: str) -> tuple[dict[str, Any], str]:
    """The fields between the opening `---` lines, if there are any, and the text after them."""
    match = _FRONT_MATTER.match(text)
    if not match:
        return {}, text
    return parse_yaml(match[1], name, text.count("\n", 0, match.start(1)) + 1), text[match.end() :]


def dump_json(value: Any, indent: int | None = None) -> str:
    """JSON in plain UTF-8 and a final newline: one line, unless it is indented."""
    return json.dumps(value, ensure_ascii=False, indent=indent, default=dict) + "\n"
