"""Memory: where notes go, what fits, and when they leave.

`operations` is the entry point. `writing` puts notes on `shelves` and takes them off, `overflow`
refuses what does not fit, `lifetimes` expires what is due, `reading` decides what a caller sees, `recall` searches,
and `erasing` removes a note for good. `plans` and `journal` hold an agent's plans and its sessions' summaries.
"""
