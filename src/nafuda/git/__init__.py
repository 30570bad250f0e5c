"""What the files in front of the caller say: which project, which branch, and whether cited code stands."""
