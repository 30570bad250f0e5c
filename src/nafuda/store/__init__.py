"""The store: all of nafuda's SQL, for SQLite and PostgreSQL alike.

`database` is the interface that queries are written against, `sqlite` and `postgres` implement it, `opening`
chooses between them, and `schema` runs the migrations. `write_lock` queues SQLite's writers. `backups`, `copying`
and `purging` work on a store as a whole, and `indexing` turns notes into entries of the search index. Most other
modules hold the records and queries of one feature: `notes`, `turns`, `search`, `sessions`, `messages` and so on.
"""
