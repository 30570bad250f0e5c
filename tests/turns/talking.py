"""Having turns, and looking for them."""

import json
from datetime import UTC, datetime, timedelta

LONG_AGO = datetime(2026, 1, 1, tzinfo=UTC)
PNPM = ["no, use pnpm", "Use pnpm, not npm.", "again: we use pnpm here"]
DECISION = (
    "Refund totals in the ledger must use banker's rounding, because the auditors reconcile half cents."
)
QUESTION = (
    "The ledger refund totals are off by half cents when the auditors reconcile; which rounding applies?"
)


def say(project, *prompts, agent="main"):
    """Return a new session that has had these prompts, each answered."""
    session = project.session(agent)
    session.start()
    for prompt in prompts:
        session.prompt(prompt)
        session.answer("Understood.")
    return session


def have_recalled(project):
    """Return the id of a turn that has been recalled unasked into a later session. No other will be."""
    (turn,) = project.json("sessions", say(project, DECISION).id)["turns"]
    assert turn["id"] in say(project).prompt(QUESTION).context
    project.configure("[recall]\nunasked = false")
    return turn["id"]


def say_in_sessions(project, prompts):
    for prompt in prompts:
        say(project, prompt)


def talk(project, prompt, answer, session=None):
    """Have one turn, in a new session unless one is given, and return the session."""
    session = session or project.session()
    session.prompt(prompt)
    session.answer(answer)
    return session


def transcript(project, session, *turns, start=LONG_AGO, folder=None):
    """Write a transcript of Claude Code's, with a turn every minute."""
    lines = []
    for number, texts in enumerate(turns):
        for kind, text, seconds in zip(("user", "assistant"), texts, (0, 30), strict=True):
            time = (start + timedelta(minutes=number, seconds=seconds)).isoformat()
            message = {"role": kind, "content": [{"type": "text", "text": text}], "stop_reason": "end_turn"}
            record = {"type": kind, "uuid": f"{kind}-{number}", "sessionId": session, "timestamp": time}
            lines.append(
                json.dumps({**record, "cwd": str(folder or project.root), "message": message}) + "\n"
            )
    return project.write(f"../transcripts/{session}.jsonl", "".join(lines))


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
