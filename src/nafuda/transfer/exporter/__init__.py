"""Export to a path."""
