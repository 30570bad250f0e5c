"""A short way to nafuda's own bytecode.

A hook imports some sixty small modules, and Python takes longer to look for one than to run it: it asks each
finder in turn, and lists every package's folder. Ours are in a known place, so this reads the file that Python
has cached there. Whatever is missing or out of date is left to the usual import, which also writes it anew.
"""

from __future__ import annotations

import marshal
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from importlib.util import MAGIC_NUMBER
    from types import ModuleType
else:  # the same objects; `importlib` would cost much of what is saved
    from _frozen_importlib import ModuleSpec
    from _frozen_importlib_external import MAGIC_NUMBER

_PACKAGES = __file__.rsplit("/", 3)[0]


class Shortcut:
    """Both the finder and the loader."""

    def find_spec(self, name: str, *where: object) -> ModuleSpec | None:
        if not name.startswith("nafuda."):
            return None
        path = f"{_PACKAGES}/{name.replace('.', '/')}"
        is_package = os.access(path, os.F_OK)
        folder, _, stem = (f"{path}/__init__" if is_package else path).rpartition("/")
        source = f"{folder}/{stem}.py"
        cached = f"{folder}/__pycache__/{stem}.{sys.implementation.cache_tag}.pyc"
        try:
            with open(cached, "rb", buffering=0) as file:
                content = file.readall()
            if not content.startswith(header := _header_for(source)):
                return None
        except (OSError, OverflowError):
            return None
        code = marshal.loads(content[len(header) :])
        spec = ModuleSpec(name, self, origin=source, loader_state=code)  # type: ignore[arg-type]
        spec.has_location, spec.cached = True, cached
        spec.submodule_search_locations = [path] if is_package else None
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        """An ordinary module will do."""

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__
        exec(module.__spec__.loader_state, module.__dict__)


def _header_for(source: str) -> bytes:
    """How a cached file begins if it was made from this very source (PEP 552)."""
    facts = os.stat(source)
    return MAGIC_NUMBER + b"".join(n.to_bytes(4, "little") for n in (0, int(facts.st_mtime), facts.st_size))
