"""The command line. A command parses, calls an operation and prints."""
