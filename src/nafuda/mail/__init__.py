"""Mail between agents, services and the person.

`messages` sends and reads it, `render` formats it for an agent, and `operations` exposes both. `wakeups` has the
parts of waking an agent that a sender needs; the rest is in `nafuda.runs`.
"""
