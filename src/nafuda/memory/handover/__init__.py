"""A session's hand-over: the excerpts of its latest turns that did work, and the journal entry made from them.

`excerpts` finds the words worth quoting, by their form and by `english` phrases. `tracking` tells work from small talk,
`leftovers` keeps what is still to do, and `composing` writes the entry.
"""

from nafuda.memory.handover.composing import compose, escape
from nafuda.memory.handover.tracking import add_answer, add_files, add_prompt, add_turn

__all__ = ["add_answer", "add_files", "add_prompt", "add_turn", "compose", "escape"]
