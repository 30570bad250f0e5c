"""File formats, read into neutral records and written from them. Nothing here opens the store.

`registry` lists the formats and defines their interface, and `common` holds the helpers that they share.
Every other module is one format. To add a format, write its module and name it in `registry.FORMATS`.
"""
