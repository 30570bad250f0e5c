"""Turning errors in logs, audit findings and schedules into mail.

Files are read and checks are run in the caller's process: `logs` finds errors, `findings` parses a checker's output,
`workflows` drives both, and `services` runs them in `nafuda up`. The results go through `operations` to `incidents`,
`audits` and `schedules`, which decide in the store's transaction what is new and who is told.
"""
