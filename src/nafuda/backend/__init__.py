"""How an interface runs an operation, in this process or on a server.

- `operation`, `context`: the `@operation` decorator, and the `Context` that an operation is given.
- `callers`, `names`, `tokens`: who the caller is.
- `base`, `connection`: the `Backend` class, and `connect`, which chooses one.
- `local`, `remote`, `server`: the backends for a store, for a server elsewhere, and inside that server.
- `wire`, `codec`, `validation`: the protocol between the last two.
"""
