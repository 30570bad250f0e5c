"""Identity, bounded memory and mail for persistent coding agents.

    with nafuda.open("path/to/project", agent="backend") as me:
        me.remember("Orders use integer cents", key="money")

The names in `__all__` are the public interface. They load on first use, because every hook imports this package.
Type checkers read them from `__init__.pyi`.
"""

__version__ = "0.1.0"

_EXPORTS = {
    "agents.operations": ["Identity"],
    "api": ["Nafuda", "open"],
    "base.authors": ["Author"],
    "base.errors": [
        "BadInput",
        "Conflict",
        "Error",
        "IdentityUnclear",
        "NoProject",
        "NotAllowed",
        "NotFound",
        "StoreError",
    ],
    "memory.shelves": ["ShelfFull"],
    "sessions.briefing": ["Briefing", "Section"],
    "skills.skill": ["Match"],
    "store.messages": ["Message"],
    "store.notes": ["Note"],
    "store.plans": ["Plan", "Step"],
}
_MODULES = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module 'nafuda' has no attribute {name!r}")
    return getattr(__import__(f"nafuda.{_MODULES[name]}", fromlist=[name]), name)


def __dir__() -> list[str]:
    return __all__
