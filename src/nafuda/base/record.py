"""Frozen records, declared like dataclasses but much faster to import and to define, which hooks need."""

from typing import Any, ClassVar, Self, dataclass_transform


@dataclass_transform(frozen_default=True)
class Record:
    """An immutable value. Annotate its fields in the class body; a value given there is the default."""

    _fields: ClassVar[tuple[str, ...]] = ()
    _defaults: ClassVar[dict[str, Any]] = {}  # of every field, in order; None for a required one
    _allowed: ClassVar[frozenset[str]] = frozenset()
    _required: ClassVar[frozenset[str]] = frozenset()

    def __init_subclass__(cls) -> None:
        cls._fields += tuple(name for name in cls.__annotations__ if name not in cls._fields)
        cls._defaults = {name: getattr(cls, name, None) for name in cls._fields}
        cls._allowed = frozenset(cls._fields)
        cls._required = frozenset(name for name in cls._fields if not hasattr(cls, name))

    def __init__(self, *values: Any, **named: Any) -> None:
        given = dict(zip(self._fields, values), **named) if values else named  # noqa: B905, since `strict` is slow
        is_whole = len(given) == len(values) + len(named) and given.keys() >= self._required
        if not (is_whole and self._allowed.issuperset(named)):
            raise TypeError(f"{type(self).__name__} takes {', '.join(self._fields)}; got {', '.join(given)}")
        object.__setattr__(self, "__dict__", given)

    def fields(self) -> dict[str, Any]:
        """Return every field by name, in the order of declaration."""
        return self._defaults | self.__dict__

    def replace(self, **changes: Any) -> Self:
        """Return a copy with these fields changed."""
        if not self._allowed.issuperset(changes):
            raise TypeError(f"{type(self).__name__} has {', '.join(self._fields)}; got {', '.join(changes)}")
        copy = object.__new__(type(self))
        object.__setattr__(copy, "__dict__", self.__dict__ | changes)
        return copy

    def as_json(self) -> dict[str, Any]:
        """Return the form that `--json` and the HTTP API show. Override this to rename or hide fields."""
        return {name: to_json(value) for name, value in self.fields().items()}

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"{type(self).__name__} is frozen; use replace({name}=...)")

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, type(self)) and self.fields() == other.fields())

    def __hash__(self) -> int:
        return hash(tuple(self.fields().values()))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{k}={v!r}' for k, v in self.fields().items())})"


def to_json(value: Any) -> Any:
    """Convert records, and collections of them, to plain JSON values."""
    if value is None or isinstance(value, str):  # most are
        return value
    if isinstance(value, Record):
        return value.as_json()
    if isinstance(value, dict):
        return {name: to_json(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_json(item) for item in value]
    return value
