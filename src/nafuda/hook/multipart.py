"""Handing a long briefing from one hook to the next.

The client runs an event's hooks side by side, and joins their outputs in the order in which they finish. So
only the first hook asks the store. It keeps part 1 and leaves the rest in a file for the second, which waits
for the first to end, keeps part 2, and so on. What is left when the hooks run out goes in with the next prompt.
"""

from __future__ import annotations

import os
import time

from nafuda.base import events, jsonlite
from nafuda.base.events import Event, Reply
from nafuda.base.text import digest, size
from nafuda.hook import cache

_WAIT = 4.2  # seconds; longer than the first hook can take
_HEAD_START = 0.05  # for the client to take in the output of the hook before
_TOO_FEW = "nafuda: the briefing needs more hooks than are wired, so its end comes late. Run `nafuda init`."


def own_part(event: Event, reply: Reply, part: int, parts: int, limit: int) -> Reply:
    baton = f"{event.fingerprint}-{digest(event.wiring)[:8]}"
    leftover = f"{digest(event.session)}-{digest(event.wiring)[:8]}-rest"
    if part > 1:
        pieces = _receive(f"{baton}-{part}")
    elif reply.refusal:
        pieces = []
    else:
        late = jsonlite.loads(cache.take(leftover) or "[]")
        pieces = (late if event.kind == events.PROMPT else []) + _split(reply.context, limit, parts)
        if len(pieces) > 1 and size(pieces[-2] + pieces[-1]) < limit:
            pieces[-2:] = ["\n".join(pieces[-2:])]
    if part == 1 and len(pieces) > parts and event.kind == events.START:
        reply = reply.replace(notice=f"{reply.notice}\n{_TOO_FEW}".strip())
    if part < parts:
        cache.put(f"{baton}-{part + 1}", jsonlite.dumps([os.getpid(), time.time(), pieces[1:]]))
    elif pieces[1:] and event.session != events.DRY_RUN_SESSION:
        cache.put(leftover, jsonlite.dumps(pieces[1:]))
    return reply.replace(context=pieces[0] if pieces else "")


def _split(text: str, limit: int, parts: int) -> list[str]:
    if size(text) <= limit:
        return [text] if text else []
    from nafuda.clients.parts import split

    return split(text, limit, parts)


def _receive(baton: str) -> list[str]:
    give_up = time.monotonic() + _WAIT
    while time.monotonic() < give_up:
        sender, sent, pieces = jsonlite.loads(cache.take(baton) or "[0,0,[]]")
        if time.time() - sent < _WAIT * 2:  # an older one was left by a hook that was killed
            while pieces and _is_running(sender) and time.monotonic() < give_up:
                time.sleep(0.005)
            time.sleep(_HEAD_START if pieces else 0)
            return list(pieces)
        time.sleep(0.005)
    return []


def _is_running(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError:
        return False
    return True
