"""The `nafuda` program."""

import gc
import os
import sys


def main() -> int:
    gc.set_threshold(50_000)  # most runs are short, and would spend a tenth of their time collecting nothing
    arguments = sys.argv[1:]
    if os.name != "posix":
        print("nafuda needs Linux or another POSIX system. On Windows, run it under WSL.", file=sys.stderr)
        return 1
    # A hook runs many times a session, so it is handed off before the command line's libraries load.
    if arguments[:1] == ["hook"] and arguments[1:] and "--help" not in arguments:
        from nafuda.hook.main import serve

        return serve(arguments[1:])
    from nafuda.cli.app import run

    code = run(arguments)
    gc.freeze()  # skips the collection at exit
    return code


if __name__ == "__main__":
    sys.exit(main())
