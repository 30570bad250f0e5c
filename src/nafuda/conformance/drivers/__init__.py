"""Drivers for the stores that the suite knows by name."""
