"""Import. It is all or nothing, and importing the same source twice changes nothing.

On the caller's side, `workflows` reads the source to its end. `agent_mapping` decides which agent here stands
for each of the source's, and `project_files` what changes in .nafuda/.

On the store's side, `operations` runs the steps, whose state is in `context`, within a `transaction` that others need
not wait for. `notes` stores notes, `shelf_queue` picks those to make live, `tombstones` ends those that the source
has ended, `mail` stores messages and plans, `turn_matching` finds the turns that are new, `turns` stores those, and
`import_state` remembers which agents and files were imported.
"""
