"""Identity, bounded memory and mail for persistent coding agents.

    with nafuda.open("path/to/project", agent="backend") as me:
        me.remember("Orders use integer cents", key="money")

The names in `__all__` are the public interface. They load on first use, since every hook imports this package.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from nafuda.api import Nafuda, open
    from nafuda.base.authors import Author
    from nafuda.base.errors import (
        BadInput,
        Conflict,
        Error,
        IdentityUnclear,
        NoProject,
        NotAllowed,
        NotFound,
        ShelfFull,
        StoreError,
    )
    from nafuda.briefing.assembly import Briefing, Section
    from nafuda.ops.agents import Identity
    from nafuda.skills.skill import Match
    from nafuda.store.messages import Message
    from nafuda.store.notes import Note
    from nafuda.store.plans import Plan, Step

__version__ = "0.1.0"
__all__ = [
    "Author",
    "BadInput",
    "Briefing",
    "Conflict",
    "Error",
    "Identity",
    "IdentityUnclear",
    "Match",
    "Message",
    "Nafuda",
    "NoProject",
    "NotAllowed",
    "NotFound",
    "Note",
    "Plan",
    "Section",
    "ShelfFull",
    "Step",
    "StoreError",
    "open",
]
_HOMES = ("nafuda.base.errors", "nafuda.api", "nafuda.briefing.assembly", "nafuda.store.plans")


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'nafuda' has no attribute {name!r}")
    from importlib import import_module

    return next(getattr(m, name) for m in map(import_module, _HOMES) if hasattr(m, name))


def __dir__() -> list[str]:
    return __all__
