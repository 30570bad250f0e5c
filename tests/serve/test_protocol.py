"""What a client and a server must agree on."""

import re
import subprocess
import sys
from pathlib import Path

import nafuda


def test_a_server_finds_every_operation_and_each_name_is_used_once():
    sources = [path.read_text() for path in Path(nafuda.__file__).parent.rglob("*.py")]
    declared = [name for text in sources for name in re.findall(r'^@operation\(\s*"(.+?)"', text, re.M)]
    # In a process of its own, where no other test has imported anything.
    script = "from nafuda.web.discovery import load_operations; print(*load_operations())"
    found = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert len(declared) > 100
    assert sorted(found.stdout.split()) == sorted(declared)
