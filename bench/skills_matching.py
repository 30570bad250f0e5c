"""How often the right skill is suggested, and how often one is suggested for a prompt that needs none.

    python -m bench.skills_matching

The skills are the 166 public ones in ../shared/skills-eval. The prompts are that set's own, and a second set
in tests/skills/prompts.jsonl. Both are model-written and model-labelled. The second set was used in
tuning, so its share of right skills is no estimate; docs/figures.md says what else was in view.
"""

import json
import os
import random
import sys
import tempfile
from pathlib import Path

import yaml

from nafuda.skills.library import Library

REPOSITORY = Path(__file__).parents[1]
EVALUATION = REPOSITORY.parent / "shared" / "skills-eval"
OUR_PROMPTS = REPOSITORY / "tests" / "skills" / "prompts.jsonl"


def rows(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def install(skills, folder):
    for skill in skills:
        header = {key: skill[key] for key in ("name", "description", "triggers") if skill.get(key)}
        (folder / skill["name"]).mkdir(parents=True)
        text = f"---\n{yaml.safe_dump(header)}---\n\n1. Do the first thing.\n2. Check it.\n"
        (folder / skill["name"] / "SKILL.md").write_text(text, encoding="utf-8")


def outcomes(root, skills, prompts):
    """Whether each prompt got its skill, if that is installed; and whether each that needs none got one."""
    install(skills, root / ".nafuda" / "skills")
    library, installed = Library(str(root), None, []), {skill["name"] for skill in skills}
    found, noise = [], []
    for row in prompts:
        if not row["skills"]:
            noise.append(bool(library.match(row["prompt"], refresh=False)))
        elif row["skills"][0] in installed:
            matches = library.match(row["prompt"], refresh=False)
            found.append(any(match.name in row["skills"] for match in matches))
    return found, noise


def in_groups(root, skills, prompts, size, most=None):
    """The outcomes when the skills are dealt at random into libraries of `size`."""
    dealt = random.Random(1).sample(skills, len(skills))
    found, noise = [], []
    for start in range(0, len(dealt) - size + 1, size)[:most]:
        more_found, more_noise = outcomes(root / str(start), dealt[start : start + size], prompts)
        found += more_found
        noise += more_noise
    return found, noise


def share(results):
    return sum(results) / len(results)


def main():
    if not EVALUATION.is_dir():
        sys.exit("This needs ../shared/skills-eval, which is not part of this repository.")
    skills = rows(EVALUATION / "skills.jsonl")
    print("| prompts | skills installed | right skill among three | suggestion when none is needed |")
    print("| --- | --- | --- | --- |")
    for label, path in (("skills-eval", EVALUATION / "dev.jsonl"), ("ours", OUR_PROMPTS)):
        for size in (len(skills), 20, 3):
            with tempfile.TemporaryDirectory() as scratch:
                os.environ["NAFUDA_HOME"] = os.path.join(scratch, "home")
                results = in_groups(Path(scratch), skills, rows(path), size)
            cells = [f"{share(result):.1%} ({sum(result)} of {len(result)})" for result in results]
            print(f"| {label} | {size} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
