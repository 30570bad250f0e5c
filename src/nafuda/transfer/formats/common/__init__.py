"""Helpers that the formats share. Input is untrusted: reading is bounded, and every error names its place.

- `archives` opens the path that a person names, and `source` reads the files in it.
- `json_files` and `markdown` parse those files, and `fields` takes typed values out of what they parse.
- `identifiers` translates other tools' ids, keys, addresses and paths.
- `envelope` carries what another format has no field for.
"""
