"""Moving data in and out: import, export, and backing up or moving the whole store.

Imports and exports pass through neutral records, so a format never sees the store and the store never sees
a file:

    another tool's files  <-- formats -->  records  <-- operations -->  the store

- `records`: the neutral records. `conversion` turns them into the store's own and back.
- `formats`: a module for each file format.
- `importer` and `exporter`: the two directions, each with `workflows` on the caller's side and `operations` on
  the store's, which may be a server.
- `stores`: backup, restore and move.
"""
