"""An AIPass project. Versions 2.2, 2.5 and 2.8 are read, and 2.8 is written."""

from nafuda.transfer.formats.aipass.reader import detect, read
from nafuda.transfer.formats.aipass.writer import CARRIES, HOLDS, write

__all__ = ["CARRIES", "HOLDS", "detect", "read", "write"]
