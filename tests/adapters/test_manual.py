"""Run the Python examples of docs/adapters.md."""

import pytest

from tests.test_docs import ROOT, blocks


@pytest.mark.sqlite_only
def test_the_python_examples_run(project, capsys):
    for example in blocks(ROOT / "docs/adapters.md", "python"):
        exec(example, {})
    assert capsys.readouterr().out.endswith("10B\t/memories/money.md\n{'content': 'Eats no meat'}\n")
