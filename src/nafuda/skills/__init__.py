"""Skills: procedures kept in SKILL.md files, which reach an agent only when a prompt calls for them."""
