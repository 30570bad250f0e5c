"""Who an agent is, who is calling, and how a person approves both."""
