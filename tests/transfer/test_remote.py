import pytest

from tests.support.serving import Served
from tests.transfer.support import SAMPLES, counts, texts


@pytest.mark.slow
def test_agents_are_taken_over_through_a_server(project):
    project.commit()
    with Served(project) as served:
        clone = served.clone(served.token("alice", "--person"))
        for source in (SAMPLES / "aipass-2.8/webshop", SAMPLES / "hermes"):
            rehearsed = clone.json("import", source, "--dry-run")
            assert clone.json("import", source) == rehearsed | {"dry_run": False}
            assert counts(clone.json("import", source)) == (0, 0, 0)

    assert len(texts(project, "--agent", "shop-backend")) == 32
    assert len(project.json("inbox", by="checkout")) == 2
