"""What an agent is told: at the start of a session, and with each prompt."""
