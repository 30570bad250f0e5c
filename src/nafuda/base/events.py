"""The events that hooks report and the replies that they get, in terms that are the same for every client."""

from typing import Self

from nafuda.base.record import Record

START = "start"  # the context is new or was emptied: startup, resume, fork, clear, compaction
PROMPT = "prompt"
BEFORE_TOOL = "before_tool"
AFTER_TOOL = "after_tool"
SUBAGENT_START = "subagent_start"
TURN_END = "turn_end"
SUMMARY = "summary"  # the client has compacted the context, and gives what it kept
END = "end"
ADDENDUM = "addendum"  # nafuda's own: no more than a record of something that the session was given
BRIEFING_EVENTS = (START, PROMPT)  # those whose reply may hold the briefing

# The most that every client takes whole from one hook.
MAX_HOOK_OUTPUT_BYTES = 10_000
# The argument in which the before-tool hook tells nafuda's MCP server whose call this is.
SESSION_ARGUMENT = "_session"
# Every text that tells a session who it is opens with this.
BRIEFING_HEADING = "# Who you are\n"
# In a run that nafuda wakes, this variable is set, and the prompt is the briefing, this heading and the request.
WOKEN_VARIABLE = "NAFUDA_WOKEN"
WAKE_HEADING = "\n# Why you were woken\n"
# In a session that `nafuda run` has wired, this variable is set.
WIRED_VARIABLE = "NAFUDA_WIRED"
# The prompt with which nafuda starts a turn in an idle session. The prompt's hook adds the mail.
NUDGE = "[nafuda] There is new mail about the work that this session delegated."
# The text that sends a failed `before_finish` check back opens with this. Some clients report it as a prompt.
CHECK_FAILED = "[nafuda] A check of this project has failed."
# The session id under which `doctor` tries a hook. Nothing is stored for it.
DRY_RUN_SESSION = "nafuda-rehearsal"


class ToolCall(Record):
    """What rules on a trigger are matched against. Paths are as the client gives them."""

    command: str = ""
    reads: tuple[str, ...] = ()
    edits: tuple[tuple[str, str], ...] = ()  # each file, with the text that is new in it
    folder: str = ""  # where the command runs, if the tool is given one


class Event(Record):
    """Something that happened in a client's session."""

    kind: str
    client: str
    session: str
    cwd: str
    source: str = ""  # of a start: startup, resume, fork, clear or compact
    text: str = ""  # what the person typed, the final answer of a turn, or a summary
    summary: str = ""  # of a compaction that came before this event, in a client that has no event for it
    edits: tuple[str, ...] = ()  # the files that the tool changes, from the project's root
    call: ToolCall | None = None  # it stays in the hook, which replaces it with `rules`
    rules: tuple[str, ...] = ()  # the ids of those that the call fires, of any agent
    tool_calls: int = 0  # that have ended in the session or the subagent, with this one
    is_last_event: bool = False  # of a tool about to run: the client sends no event after it
    has_failed: bool = False  # of a turn or a tool call
    subagent: str = ""  # the id of the one that it happened in
    attended: bool = True
    can_ask: bool = False  # the client can have the person decide whether a tool may run
    takes_context: bool = True  # the reply's context reaches the model; if not, a briefing that is due waits
    keeps_context: bool = True  # if not, the context serves one request, and a briefing stays due
    briefing: str = ""  # one that came in the prompt itself
    identity_problem: str = ""  # why the client's environment cannot be trusted to name the agent
    wiring: str = ""  # which of the client's settings ran this hook: user, project or run
    fingerprint: str = ""  # the same when two wirings report one event
    id: str = ""  # the same when it is sent again, after a process has died or the store was out of reach

    @property
    def in_subagent(self) -> bool:
        return bool(self.subagent)

    @property
    def is_check(self) -> bool:
        """Whether it only asks what to say about a tool call, so that there is usually nothing to record."""
        return self.kind == BEFORE_TOOL or (self.kind == AFTER_TOOL and not (self.edits or self.rules))


class Reply(Record):
    """nafuda's answer to an event."""

    context: str = ""  # for the model
    notice: str = ""  # for the person
    refusal: str = ""  # why the prompt or the tool call may not go ahead, or the turn may not end
    question: str = ""  # for the person, who decides whether the tool call goes ahead
    rule: str = ""  # the id of the one behind the refusal or the question

    def extend(self, *, context: str = "", notice: str = "") -> Self:
        """Return the reply with more context, and with another line of notice."""
        return self.replace(context=self.context + context, notice=f"{self.notice}\n{notice}".strip())
