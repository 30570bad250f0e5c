"""What a hook reports and what it is told, in terms that are the same for every client."""

from __future__ import annotations

from nafuda.base.record import Record

START = "start"  # the context is new or was emptied: startup, resume, fork, clear, compaction
PROMPT = "prompt"
BEFORE_TOOL = "before_tool"
AFTER_TOOL = "after_tool"
SUBAGENT_START = "subagent_start"
TURN_END = "turn_end"
END = "end"

# What every client takes whole from one hook.
MAX_HOOK_OUTPUT_BYTES = 10_000
# The argument in which the before-tool hook tells nafuda's MCP server whose call this is.
SESSION_ARGUMENT = "_session"
# Whatever tells a session who it is opens with this.
BRIEFING_HEADING = "# Who you are\n"
# In a run that nafuda wakes, this variable is set, and the prompt is the briefing, this line and the request.
WOKEN_VARIABLE = "NAFUDA_WOKEN"
WAKE_HEADING = "\n# Why you were woken\n"
# The session id under which `doctor` tries a hook. Nothing of it is kept.
DRY_RUN_SESSION = "nafuda-rehearsal"


class Event(Record):
    kind: str
    client: str
    session: str
    cwd: str
    source: str = ""  # of a start: startup, resume, fork, clear or compact
    text: str = ""  # the prompt, or the last words of a turn
    edits: tuple[str, ...] = ()  # the files that the tool changes, from the project's root
    only_report: bool = False  # of a tool about to run: no event will follow it
    in_subagent: bool = False
    attended: bool = True
    takes_context: bool = True  # if not, a briefing that is due waits for the next prompt
    keeps_context: bool = True  # if not, what it takes serves one request, and a briefing stays due
    briefing: str = ""  # one that came in the prompt itself
    doubt: str = ""  # why the client's environment cannot be believed about who this is
    wiring: str = ""  # which of the client's settings ran this hook
    fingerprint: str = ""  # the same when two wirings report one event


class Reply(Record):
    context: str = ""  # for the model
    notice: str = ""  # for the person
    refusal: str = ""  # why the prompt or the tool call may not go ahead
