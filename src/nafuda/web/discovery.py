"""Finding every operation. One registers itself when its module is imported, and a server needs them all."""

import pkgutil
from functools import cache
from importlib import import_module

from nafuda.backend.operation import REGISTRY, Operation

_FEATURES = "adapters agents mail memory review runs sessions skills transfer watch".split()  # noqa: SIM905
# These wrap an optional package, which is slow to import even where it is installed.
_NEED_AN_EXTRA = ("anthropic", "hermes", "langgraph", "model", "worker")


@cache
def load_operations() -> dict[str, Operation]:
    """Import the feature packages, and return all operations by name."""
    for feature in _FEATURES:
        _import_all(f"nafuda.{feature}")
    return REGISTRY


def _import_all(name: str) -> None:
    try:
        module = import_module(name)
    except ModuleNotFoundError as error:
        if (error.name or "").startswith("nafuda"):
            raise
        return
    for child in pkgutil.iter_modules(getattr(module, "__path__", [])):
        if child.name not in _NEED_AN_EXTRA:
            _import_all(f"{name}.{child.name}")
