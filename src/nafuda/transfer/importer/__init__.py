"""Import. It is all or nothing, and importing the same source twice changes nothing.

On the caller's side, `workflows` reads the source to its end. `agent_mapping` decides which agent here stands
for each of the source's, and `project_files` what changes in .nafuda/.

On the store's side, in one transaction whose state is in `context`:

1. `resolve` finds each note's scope, drops those that are already here, and stages the rest.
2. `insert` stores them oldest first, and makes live as many as fit under the ceilings.
3. `tombstones` ends the stored notes that the source has ended.

`mail` stores messages and plans, and `import_state` remembers which agents and files were imported.
"""
