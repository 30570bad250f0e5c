"""Waking agents, and the record of their runs.

In the store's transaction: `lifecycle` records a run's start and end, `prompts` builds its prompt, `retries`
says what follows a failure, and `waker_operations` and `operations` expose those to a waker and to people.

In the waker's process (`nafuda up`): `waker` claims runs (with `worker` on PostgreSQL), and `runner` executes each.
Under an `agent_lock`, it prepares a folder with `workspaces`, starts the agent's program with `processes` and a
`supervisor`, and reports its `progress`. `service` is the interface between the daemon's loop and its services.
"""
