"""`nafuda context`: all that a project and a person put before the model in every session, whoever loads it.

`totals` adds nafuda's briefing and tools to what a client loads by itself. `findings` says what could go, with a
module for each kind of finding: `duplicates`, `paths` and `sections`. They read the text through `documents`.
"""
