"""An AIPass project. `reader` reads versions 2.2, 2.5 and 2.8, and `writer` writes 2.8.

`passport` and `plans` convert those two kinds of document in both directions.
"""

from nafuda.transfer.formats.aipass.reader import detect, read
from nafuda.transfer.formats.aipass.writer import KEPT_FIELDS, KEPT_PARTS, write

__all__ = ["KEPT_FIELDS", "KEPT_PARTS", "detect", "read", "write"]
