"""Skills: procedures kept in SKILL.md files, which reach an agent only when a prompt calls for them.

`library` is the entry point. Behind it, `files` finds the skills and `reader` parses them; `indexing` weighs
their words, with the help of `vocabulary` and `subjects`; and `matching` scores a prompt against that index.
`authoring` writes a skill.
"""
