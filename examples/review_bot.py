"""Follow a project's shared notes, and print each change with its author, as a line of JSON.

It needs NAFUDA_URL, a NAFUDA_TOKEN from `nafuda token add review-bot --read-only`, and only the standard library.
"""

import json
import os
import sys
import time
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.request import Request, urlopen


def changes(cursor):
    """Yield (cursor, note) for each change after `cursor`, until the connection ends."""
    headers = {"Authorization": f"Bearer {os.environ['NAFUDA_TOKEN']}", "Last-Event-ID": cursor}
    with urlopen(
        Request(f"{os.environ['NAFUDA_URL']}/v1/changes/stream", headers=headers), timeout=30
    ) as stream:
        event = {}
        for line in stream:
            name, _, value = line.decode().rstrip("\n").partition(": ")
            event[name] = value
            if line == b"\n":
                if event.get("event") == "note":
                    yield event["id"], json.loads(event["data"])
                event = {}


def main():
    done = "0"  # a bot that must not repeat itself after a restart keeps this in a file
    while True:
        try:
            for cursor, note in changes(done):
                print(
                    json.dumps({name: note[name] for name in ("id", "state", "text", "written_by")}),
                    flush=True,
                )
                done = cursor
        except (OSError, HTTPException) as error:
            if isinstance(error, HTTPError) and error.code in (400, 401, 403):
                sys.exit(error.read().decode())
            print(f"Connecting again: {error}", file=sys.stderr)
        time.sleep(2)


if __name__ == "__main__":
    main()
