"""What every layer shares.

A client starts a new Python for every hook, so this package, and all else on the hook's path, does without
`re`, `json`, `typing`, `pathlib` and `dataclasses`: each costs a large part of the hook's time to import.
"""
