"""What a person should look at in the fleet's memory, and what they can do about it."""
