"""The review in a terminal: one screen, and one key for each action."""
