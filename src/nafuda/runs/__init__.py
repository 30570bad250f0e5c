"""Waking agents: budgets, processes and worktrees."""
