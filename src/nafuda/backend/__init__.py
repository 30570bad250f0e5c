"""The caller's side of the operations: its folder, its checkout, and its way to the store."""
