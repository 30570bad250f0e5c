"""Fuzzing nafuda's own parsers: `scripts/fuzz TARGET SECONDS`. The targets are listed in targets.py."""
