"""Having turns, and looking for them."""


def talk(project, prompt, answer, session=None):
    """Have one turn, in a new session unless one is given, and return the session."""
    session = session or project.session()
    session.prompt(prompt)
    session.answer(answer)
    return session


def found(project, query, *options, env=None):
    """The turns that recall finds."""
    return [note for note in project.json("recall", query, *options, env=env) if note["kind"] == "turn"]


def said(project, query, *options, env=None):
    return "\n".join(turn["text"] for turn in found(project, query, *options, env=env))


def is_stored(home, *words):
    """Whether any of the words is in a file of NAFUDA_HOME."""
    files = (path for path in (home / "nafuda").rglob("*") if path.is_file())
    stored = b"".join(path.read_bytes() for path in files).lower()
    return any(word.encode() in stored for word in words)
