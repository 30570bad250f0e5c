"""All that a program may rely on, one fact to a line."""

import hashlib
import inspect

import click

import nafuda
from nafuda import adapters
from nafuda.backend.pool import Pool
from nafuda.base import settings
from nafuda.base.record import Record
from nafuda.cli import app
from nafuda.mcp.tools import TOOLBOX
from nafuda.store import schema
from nafuda.transfer.formats import registry
from nafuda.web import app as web
from tests.promises import tour

_JSON_TYPES = {str: "text", bool: "flag", int: "number", float: "number", list: "list", dict: "object"}
_KEYED_BY_USERS = ("delivered",)


def describe(project):
    facts = {
        *_command(app.nafuda, "nafuda"),
        *(f"json {name}: {fact}" for name, value in tour.take(project) for fact in _shape(value, "$")),
        *(f"mcp {name}{fact}" for name, tool in TOOLBOX.tools.items() for fact in _schema(tool.schema, {})),
        *_routes(web.build(Pool(), 1, bool).openapi()),
        *_python(nafuda),
        *_python(adapters),
        *(
            f"setting {name}: {_JSON_TYPES.get(type(default), 'number')}"
            for name, (default, _) in settings.ALL.items()
        ),
        *(f"format {name}" for name in registry.FORMATS),
        *(
            f"migration {f.name}: {hashlib.sha256(f.read_bytes()).hexdigest()[:16]}"
            for f in schema.FOLDER.glob("*.sql")
        ),
    }
    return sorted(facts)


def _command(command, path):
    yield f"command {path}"
    arguments = [each for each in command.params if isinstance(each, click.Argument)]
    for parameter in command.params:
        names = [f"argument {arguments.index(parameter) + 1}"] if parameter in arguments else parameter.opts
        takes = (
            "flag"
            if getattr(parameter, "is_flag", False)
            else "required"
            if parameter.required
            else "optional"
        )
        for name in names:
            yield f"command {path} {name}: {takes}"
            yield from (
                f"command {path} {name}: takes {choice}" for choice in getattr(parameter.type, "choices", ())
            )
            if parameter.multiple or parameter.nargs == -1:
                yield f"command {path} {name}: repeats"
    if isinstance(command, click.Group):
        ctx = click.Context(command)
        for name in command.list_commands(ctx):
            yield from _command(command.get_command(ctx, name), f"{path} {name}")


def _shape(value, path):
    yield path if value is None else f"{path} is {_JSON_TYPES[type(value)]}"
    if path == "$.error":
        yield f"{path} can be {value}"
    if isinstance(value, list):
        yield from (fact for item in value for fact in _shape(item, f"{path}[]"))
    elif isinstance(value, dict) and not path.endswith(_KEYED_BY_USERS):
        yield from (fact for name, item in value.items() for fact in _shape(item, f"{path}.{name}"))


def _schema(schema, components):
    if "$ref" in schema:
        schema = components[schema["$ref"].rpartition("/")[2]]
    for option in schema.get("anyOf", ()):
        yield from _schema(option, components)
    if "type" in schema:
        yield f" is {schema['type']}"
    yield from (f" takes {choice}" for choice in schema.get("enum", ()))
    yield from (f"[]{fact}" for fact in _schema(schema["items"], components)) if "items" in schema else ()
    for name, member in schema.get("properties", {}).items():
        yield f".{name} is {'required' if name in schema.get('required', ()) else 'optional'}"
        yield from (f".{name}{fact}" for fact in _schema(member, components))


def _routes(openapi):
    """The shapes that many routes share are listed once, under their names."""
    components = openapi["components"]["schemas"]
    named = {name: {"type": name} for name in components}
    for name, component in components.items():
        yield from (f"http {name}{fact}" for fact in _schema(component, named))
    for path, methods in openapi["paths"].items():
        for method, route in methods.items():
            yield (prefix := f"http {method.upper()} {path}")
            for parameter in route.get("parameters", ()):
                yield f"{prefix} {parameter['name']}: {'required' if parameter['required'] else 'optional'}"
            answers = {status: each for status, each in route["responses"].items() if status.startswith("2")}
            for part, body in {"request": route.get("requestBody", {}), **answers}.items():
                for content in body.get("content", {}).values():
                    yield from (
                        f"{prefix} {part}{fact}" for fact in _schema(content.get("schema", {}), named)
                    )
    yield "http /mcp"


def _python(module):
    for name in module.__all__:
        member, path = getattr(module, name), f"python {module.__name__}.{name}"
        yield path
        if not inspect.isclass(member):
            yield from _signature(member, path)
        elif issubclass(member, nafuda.Error):
            yield f"{path}: code {member.code}, exit {member.exit_code}"
        elif issubclass(member, Record):
            yield from (f"{path}.{field}" for field in _shown_fields(member))
        else:
            own = {n: f for n, f in vars(member).items() if inspect.isfunction(f) and not n.startswith("_")}
            made_by_users = {"__init__": member.__init__} if module is adapters else {}
            for method, function in (own | made_by_users).items():
                yield from _signature(function, f"{path}.{method}")


def _shown_fields(record):
    """A record's public attributes are those that its JSON has."""
    blank = record(**dict.fromkeys(record._required, ""))
    return [name for name in ({"from": "sender"}.get(n, n) for n in blank.as_json()) if hasattr(blank, name)]


def _signature(function, path):
    yield f"{path}()"
    for place, (name, parameter) in enumerate(inspect.signature(function).parameters.items()):
        where = "by name" if parameter.kind == parameter.KEYWORD_ONLY else f"at {place}"
        default = "" if parameter.default is parameter.empty else f", default {parameter.default!r}"
        yield from [f"{path}({name}): {where}{default}"] if name != "self" else []
