"""Sessions: what happens at each event that a client's hooks report.

`workflows.respond` is the way in. `operations` binds the session to an agent and runs the `subscribers`, which
inject the `briefing` and each `prompt`'s context, and keep the journal. `guard` checks edits. `deferring` keeps
an event that cannot be recorded now, with what it was `given`. `history` reads back what was injected. `mail` gives a
session each new message once, `nudges` starts a turn in an idle one for an answer, and `session_runs` records that
turn. `status` is for a client's status bar.
"""
