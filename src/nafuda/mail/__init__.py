"""Mail between agents, services and the person.

`messages` sends and reads it, `unread` chooses what a session may be shown, `render` formats that, and `operations`
exposes them. `chains` assigns a message to a chain of wake-ups and a task, and `wakeups` has the parts of waking
an agent that a sender needs. The rest is in `nafuda.tasks` and `nafuda.runs`.
"""
