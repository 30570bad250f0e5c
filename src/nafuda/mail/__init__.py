"""Mail between agents, services and the person.

`messages` sends and reads it, `unread` chooses what a session may be shown, `render` formats that, and `operations`
exposes them. `wakeups` has the parts of waking an agent that a sender needs; the rest is in `nafuda.runs`.
"""
