"""The notes, mail and plans of one project, under the same rules as on the command line.

The token decides the project and who is calling. Within `/v1`, routes and fields may be added, and none is
changed or removed. A write that carries an `Idempotency-Key` is done once, however often it is sent.
"""
