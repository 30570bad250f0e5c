"""`nafuda hook CLIENT`: the one entry point for every hook of every client."""
