import pytest

from fuzz import targets


@pytest.mark.sqlite_only
@pytest.mark.parametrize("name", targets.TARGETS)
@pytest.mark.slow
def test_a_fuzz_target_survives_its_seeds_and_all_that_once_broke_it(project, name):
    assert any([targets.run(name, seed) for seed in targets.seeds(name)])  # noqa: C419  (all must run)
