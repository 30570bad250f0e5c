import pytest

from nafuda.skills.library import Library


class Checkout:
    """A folder with skill files in it, and no store: the library needs none."""

    def __init__(self, root):
        self.root = root

    def write(self, folder, text, under=".nafuda/skills"):
        path = self.root / under / folder / "SKILL.md"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    def add(self, name, description, *, more="", body="1. Do it.", under=".nafuda/skills"):
        return self.write(
            name, f"---\nname: {name}\ndescription: {description}\n{more}\n---\n{body}\n", under
        )

    def library(self, agent=None, folders=()):
        return Library(str(self.root), agent, list(folders))

    def matches(self, prompt, **options):
        return [match.name for match in self.library().match(prompt, **options)]


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    monkeypatch.setenv("NAFUDA_HOME", str(tmp_path / "skills-home"))
    return Checkout(tmp_path / "checkout")
