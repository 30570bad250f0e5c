"""A suite that tests any memory store, through a small driver."""
