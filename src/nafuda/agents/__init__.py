"""Agents: who they are, and how a person approves the files that define them.

- `layout`, `passports` and `config` read and write the files in .nafuda/.
- `approvals` validates those files and stores the copies that agents run on.
- `projects` and `workflows` join the two, for a whole project and for one agent, by way of `editing`.
- `metadata` reads the project's name and description, for its first passport.
- `allowlist` records the commands that may run on this machine, and `tokens` who may use a server.
"""
