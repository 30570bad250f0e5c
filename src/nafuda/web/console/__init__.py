"""The console: pages on which a person reads and corrects a fleet. It is a door, and has no rule of its own."""
