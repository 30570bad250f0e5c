"""`nafuda up`: the loop, its duties, and the processes and worktrees of the agents that it wakes."""
