"""Giving a briefing that is too long for one hook in several parts, one from each hook.

The client runs an event's hooks side by side, and joins their outputs in the order in which they finish. So only
the first hook asks the store. It prints part 1 and leaves the rest in a handoff file for the second, which waits
for the first to end, prints part 2, and so on. What is left when the hooks run out goes in with the next prompt.
"""

import json
import os
import time

from nafuda.backend.briefing_cache import BRIEFINGS
from nafuda.base import events
from nafuda.base.events import Event, Reply
from nafuda.base.text import digest, size
from nafuda.clients.common import split_into_parts

_TIMEOUT = 4.2  # seconds; longer than the first hook can take
_POLL_SECONDS = 0.005
_HEAD_START_SECONDS = 0.05  # for the client to read the output of the hook before
_TOO_FEW = "nafuda: the briefing needs more hooks than are wired, so its end comes late. Run `nafuda init`."


def select_part(event: Event, reply: Reply, part: int, parts: int, limit: int, pid: int) -> Reply:
    """Return the reply of hook `part` of `parts`, whose process is `pid`, and hand the rest to the next."""
    wiring = digest(event.wiring)[:8]
    handoff, leftover = f"{event.fingerprint}-{wiring}", f"{digest(event.session)}-{wiring}-rest"
    if part > 1:
        pieces = _receive(f"{handoff}-{part}")
    elif reply.refusal:
        pieces = []
    else:
        late = json.loads(BRIEFINGS.take(leftover) or "[]")
        pieces = (late if event.kind == events.PROMPT else []) + _split(reply.context, limit, parts)
        if len(pieces) > 1 and size(pieces[-2] + pieces[-1]) < limit:
            pieces[-2:] = ["\n".join(pieces[-2:])]
    if part == 1 and len(pieces) > parts and event.kind == events.START:
        reply = reply.extend(notice=_TOO_FEW)
    if part < parts:
        BRIEFINGS.write(f"{handoff}-{part + 1}", json.dumps([pid, time.time(), pieces[1:]]))
    elif pieces[1:] and event.session != events.DRY_RUN_SESSION:
        BRIEFINGS.write(leftover, json.dumps(pieces[1:]))
    return reply.replace(context=pieces[0] if pieces else "")


def _split(text: str, limit: int, parts: int) -> list[str]:
    if size(text) <= limit:
        return [text] if text else []
    return split_into_parts(text, limit, parts)


def _receive(handoff: str) -> list[str]:
    """Wait for the hook before this one to end, and return the pieces that it left."""
    deadline = time.monotonic() + _TIMEOUT
    while time.monotonic() < deadline:
        sender, sent_at, pieces = json.loads(BRIEFINGS.take(handoff) or "[0,0,[]]")
        if abs(time.time() - sent_at) < _TIMEOUT * 2:  # an older one was left by a hook that was killed
            while pieces and _is_running(sender) and time.monotonic() < deadline:
                time.sleep(_POLL_SECONDS)
            time.sleep(_HEAD_START_SECONDS if pieces else 0)
            return list(pieces)
        time.sleep(_POLL_SECONDS)
    return []


def _is_running(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError:
        return False
    return True
