"""The rules of notes: where they go, what fits, and when they leave."""
