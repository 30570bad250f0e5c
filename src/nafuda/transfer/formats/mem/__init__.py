"""Portable Memory: a `.mem` folder with a manifest, and JSON Lines for each kind of record."""

from nafuda.transfer.formats.mem.reader import detect, read
from nafuda.transfer.formats.mem.writer import HOLDS, write

__all__ = ["HOLDS", "detect", "read", "write"]
