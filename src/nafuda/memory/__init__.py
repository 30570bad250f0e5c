"""Memory: notes, their shelves and lifetimes, and a session's turns and journal.

`operations` is the entry point. `writing` puts notes on `shelves` and takes them off, `overflow`
refuses what does not fit, `lifetimes` expires what is due, `reading` decides what a caller sees, `recall` searches,
and `erasing` removes a note for good, with its `quotations`. `plans` holds an agent's plans.

`turns` records what is said in a session, and `retention` deletes it in time. `repeats` tells when a turn only says
again what a note said. `journal` keeps each session's entry, whose text `handover` makes.
"""
