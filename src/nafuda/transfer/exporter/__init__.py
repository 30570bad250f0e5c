"""Export. `workflows` fetches the records and hands them to a format, and `output` puts the result in place.

On the store's side, `entries` turns agents, messages and plans into records.
"""
