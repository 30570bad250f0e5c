"""A suite that tests any memory store: `checks` run against a `driver`, and `drivers` has the built-in ones."""
