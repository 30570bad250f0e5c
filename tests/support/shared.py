"""Public data sets that may not be copied into this repository. They are read from a folder beside it."""

from pathlib import Path

import pytest

SHARED = Path(__file__).parents[3] / "shared"


def shared(name):
    if not (SHARED / name).exists():
        pytest.skip(f"needs ../shared/{name}, which is not part of this repository")
    return SHARED / name
