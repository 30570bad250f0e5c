import pytest

from bench.skills_matching import OUR_PROMPTS, in_groups, outcomes, rows, share
from tests.support.shared import shared

pytestmark = pytest.mark.sqlite_only


@pytest.mark.slow
@pytest.mark.parametrize("ours", [False, True])
def test_the_right_skill_is_found_among_166_and_ordinary_prompts_get_none(checkout, ours):
    prompts = rows(OUR_PROMPTS if ours else shared("skills-eval/dev.jsonl"))

    found, noise = outcomes(checkout.root, rows(shared("skills-eval/skills.jsonl")), prompts)

    assert share(found) >= 0.6
    assert share(noise) <= 0.1


@pytest.mark.slow
def test_the_same_threshold_serves_libraries_of_three(checkout):
    skills, prompts = rows(shared("skills-eval/skills.jsonl")), rows(shared("skills-eval/dev.jsonl"))

    found, noise = in_groups(checkout.root, skills, prompts, size=3, most=25)

    assert share(found) >= 0.6
    assert share(noise) <= 0.02
