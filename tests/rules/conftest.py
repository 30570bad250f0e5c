import pytest


@pytest.fixture
def add_rule(project):
    """Writes a rule's file from its front matter, and approves it."""

    def add(name, header, body="Mind the rule.", agent=None):
        folder = f".nafuda/agents/{agent}/rules" if agent else ".nafuda/rules"
        project.write(f"{folder}/{name}.md", f"---\n{header}\n---\n{body}\n")
        return project.json("approve", "--yes")

    return add
