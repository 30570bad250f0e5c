"""Rules on a trigger, which cost the briefing nothing.

`agents/rule_files.py` reads their files, and approval stores them. `matching` finds those that a tool call fires,
with `shell` to split its command. That happens on the caller's side, so no command or file's text reaches the store.
`replies` has what a model and a person are then told, and `sessions/rules.py` what a session is still due.
`operations` and `workflows` list, write and try rules. `limits` names what each client cannot do.
"""
