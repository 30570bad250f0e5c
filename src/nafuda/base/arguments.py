"""Checking a public function's arguments against its annotations.

The test is `isinstance`, so whatever Python counts as the type is accepted: a subclass, an enum, a bool for an
int, any sequence. A validation library is stricter than that, or else it coerces.
"""

import inspect
from collections.abc import Callable, Sequence
from functools import wraps
from types import NoneType, UnionType
from typing import ParamSpec, TypeVar, get_args, get_origin

from nafuda.base.errors import BadInput

P = ParamSpec("P")
R = TypeVar("R")


def check_arguments(function: Callable[P, R]) -> Callable[P, R]:
    """Make a function raise BadInput, naming the parameter, for an argument of the wrong type."""
    signature = inspect.signature(function)

    @wraps(function)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> R:
        for name, given in signature.bind(*args, **kwargs).arguments.items():
            parameter = signature.parameters[name]
            for value in given if parameter.kind is parameter.VAR_POSITIONAL else [given]:
                if parameter.annotation is not parameter.empty and not _matches(value, parameter.annotation):
                    raise BadInput(
                        f"{function.__name__}() cannot take this {type(value).__name__} for {name}. "
                        f"Give {_describe(parameter.annotation)}."
                    )
        return function(*args, **kwargs)

    return wrapper


def _matches(value: object, annotation: type) -> bool:
    if isinstance(annotation, UnionType):
        return any(_matches(value, member) for member in get_args(annotation))
    if get_origin(annotation) is Sequence:
        return isinstance(value, Sequence) and all(_matches(item, *get_args(annotation)) for item in value)
    return isinstance(value, get_origin(annotation) or annotation)


def _describe(annotation: type) -> str:
    if isinstance(annotation, UnionType):
        return " or ".join(map(_describe, get_args(annotation)))
    if get_origin(annotation) is Sequence:
        return f"a list of {_describe(*get_args(annotation))}"
    return "None" if annotation is NoneType else annotation.__name__
