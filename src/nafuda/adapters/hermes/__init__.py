"""nafuda as a memory provider for Hermes."""
