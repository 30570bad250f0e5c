"""Measurements. Run one with `.venv/bin/python -m bench.NAME`."""
