"""`nafuda hook CLIENT`: one entry for every hook of every client, with the payload on standard input."""

import gc


def main(argv: list[str]) -> int:
    gc.disable()  # the process is gone before a collection could pay for itself
    from nafuda.hook.door import serve

    return serve(argv)
