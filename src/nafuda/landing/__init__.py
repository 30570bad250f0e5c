"""Landing a task: merging it with its base, checking the result, and moving the base to it.

`workflows` has the steps, and `operations` their part in the store. `scratch` merges and checks in a worktree of its
own, `checkouts` moves the base together with its files, and `service` is `land.auto`.
"""
