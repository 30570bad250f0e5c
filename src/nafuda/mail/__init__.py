"""Mail between agents, services and the person."""
