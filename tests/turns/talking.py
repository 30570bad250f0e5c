"""Sessions in which a person says things."""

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
