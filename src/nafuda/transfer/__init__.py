"""Import and export on the caller's side: reading and writing paths, and calling the operations."""
