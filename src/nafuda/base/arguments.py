"""Holding a public function's arguments to its annotations, so that a wrong one is named at the door."""

import inspect
from collections.abc import Callable, Sequence
from functools import wraps
from types import NoneType, UnionType
from typing import ParamSpec, TypeVar, get_args, get_origin

from nafuda.base.errors import BadInput

P = ParamSpec("P")
R = TypeVar("R")


def checked(function: Callable[P, R]) -> Callable[P, R]:
    signature = inspect.signature(function)

    @wraps(function)
    def check_and_call(*args: P.args, **kwargs: P.kwargs) -> R:
        for name, given in signature.bind(*args, **kwargs).arguments.items():
            parameter = signature.parameters[name]
            for value in given if parameter.kind is parameter.VAR_POSITIONAL else [given]:
                if parameter.annotation is not parameter.empty and not _fits(value, parameter.annotation):
                    raise BadInput(
                        f"{function.__name__}() cannot take this {type(value).__name__} for {name}. "
                        f"Give {_spelled(parameter.annotation)}."
                    )
        return function(*args, **kwargs)

    return check_and_call


def _fits(value: object, hint: type) -> bool:
    if isinstance(hint, UnionType):
        return any(_fits(value, choice) for choice in get_args(hint))
    if get_origin(hint) is Sequence:
        return isinstance(value, Sequence) and all(_fits(item, get_args(hint)[0]) for item in value)
    return isinstance(value, get_origin(hint) or hint)


def _spelled(hint: type) -> str:
    if isinstance(hint, UnionType):
        return " or ".join(map(_spelled, get_args(hint)))
    if get_origin(hint) is Sequence:
        return f"a list of {_spelled(get_args(hint)[0])}"
    return "None" if hint is NoneType else hint.__name__
