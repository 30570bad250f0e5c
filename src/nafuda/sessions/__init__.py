"""Sessions: what happens at each event that a client's hooks report.

`workflows.respond` is the way in. `operations` binds the session to an agent and runs the `subscribers`, which
inject the `briefing` and each `prompt`'s context, and keep the journal. `guard` checks edits. `history` reads
back what was injected.
"""
