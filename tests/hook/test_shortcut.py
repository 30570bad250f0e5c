"""The hook's own way to cached bytecode, tried on a copy of the package."""

import shutil
import subprocess
import sys
from pathlib import Path

import nafuda

PROGRAM = """
import sys
from nafuda.hook.imports import Shortcut
sys.meta_path.insert(0, Shortcut())
from nafuda.base import home
print(type(home.__spec__.loader).__name__, home.__file__, getattr(home, "EDITED", False))
"""


def test_bytecode_is_used_only_while_it_is_that_of_the_source(tmp_path):
    def load():
        return subprocess.check_output(
            [sys.executable, "-c", PROGRAM], cwd=tmp_path, env={}, text=True
        ).split()

    shutil.copytree(Path(nafuda.__file__).parent, tmp_path / "nafuda", ignore=shutil.ignore_patterns("*.pyc"))
    source = tmp_path / "nafuda/base/home.py"
    assert load() == ["SourceFileLoader", str(source), "False"]
    assert load() == ["Shortcut", str(source), "False"]

    source.write_text(source.read_text() + "EDITED = True\n")
    assert load() == ["SourceFileLoader", str(source), "True"]
    assert load() == ["Shortcut", str(source), "True"]
