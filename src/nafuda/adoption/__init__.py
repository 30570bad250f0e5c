"""`nafuda adopt`: taking over what a project's clients already have. No source is ever changed.

Each of `subagents`, `skills`, `memory`, `transcripts` and `checks` finds its sources, and yields a `steps.Step` for
each that has something new. `workflows` collects those into a plan, which can be shown before it is carried out.
`operations` is the store's side.
"""
