"""`nafuda hook CLIENT`: one entry for every hook of every client, with the payload on standard input."""

import gc
import sys

from nafuda.hook.imports import Shortcut


def main(argv: list[str]) -> int:
    gc.disable()  # the process is gone before a collection could pay for itself
    sys.meta_path.insert(0, Shortcut())
    from nafuda.hook.door import serve

    return serve(argv)
