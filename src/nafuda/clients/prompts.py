"""Telling what a person typed from what a client, or nafuda, has put into the same message.

No client marks the difference in a hook's payload, so it is told by form: an element with one of the clients' names,
or a passage with a fixed opening line. Either stays if the person quotes it, in a code block or within a sentence.

The time is linear: a pattern that has begun either matches, if need be up to the end of the text, or fails before the
next place where it could begin.
"""

import re

from nafuda.base.events import BRIEFING_HEADING, CHECK_FAILED, NUDGE, PROMPT, SUMMARY, WAKE_HEADING, Event

_ELEMENT_NAMES = r"""(?:
    system[-_](?:reminder|notification|note|update) | ide_\w+ | codex_\w+ | [a-z-]+-hook
    | (?:task|subagent)[-_]notification | (?:cross-session|teammate|agent|non-user)-message
    | (?:hook|session|environment|loaded|memory|untrusted)[-_]context | hook_prompt
    | (?:user|apps|skills|plugins|permissions)[_ ]instructions | command-(?:name|message|args|contents)
    | (?:local-command|bash)-(?:input|stdout|stderr|caveat|exit-code) | user_shell_command | user-memory-input
    | turn_aborted | state_snapshot | persisted-output | new-diagnostics | mcp-resource(?:-update)?
)"""
_ATTRIBUTES = r"(?:\s[^<>]*+)?"
_UP_TO_BLANK_LINE = r"[^\n]*+(?:\n[^\n]++)*+"
_INJECTED = rf"""(?sx)
    \n(?=[^\n])(?:
        (?P<code>```.*?\n```)
        # Elements that open a line. One that was cut off runs to the end.
        | (?:[ \t]*+<(?P<block>{_ELEMENT_NAMES}){_ATTRIBUTES}>(?![ ]).*?(?:</(?P=block)>|\Z))+
        | [ \t]*+<(?P<spaced>{_ELEMENT_NAMES}){_ATTRIBUTES}>[^<]*+</(?P=spaced)>
        # Openings after which all is the client's.
        | (?:
            \[[A-Z -]+NOT[ ]USER[ ]INPUT\](?![ ][a-z])
            | \w+[ ]hook[ ](?:feedback:|blocking[ ]error)
            | (?:Another[ ]Claude|A[ ]peer)[ ]session[ ]sent[ ]a[ ]message
            | This[ ]session[ ]is[ ]being[ ]continued[ ]from
            | Another[ ]language[ ]model[ ]started[ ]to[ ]solve
            | Base[ ]directory[ ]for[ ]this[ ]skill:
            | \#[ ]AGENTS\.md[ ]instructions
            | ---[ ]Content[ ]from[ ]referenced[ ]files[ ]---
            | {re.escape(WAKE_HEADING.lstrip())} | {re.escape(CHECK_FAILED)}
        ).*
        # Single lines.
        | {re.escape(NUDGE)}
        | \[(?:Request[ ]interrupted|System:[ ]You)[^\]\n]*+\]
        | (?:Caveat:[ ]The[ ]messages[ ]below|System:[ ]Potential[ ]loop|Reminder:[ ]you[ ]are[ ]\S+[ ]Role:)[^\n]*+
        # What Codex puts before a prompt from an editor.
        | \#[ ](?:Context[ ]from[ ]my[ ]IDE[ ]setup|Files[ ]mentioned[ ]by[ ]the[ ]user):
            .*?(?:\n\#\#[ ]My[ ]request[^\n:]*+:|\Z)
        # nafuda's briefing, and what it adds to a prompt: a heading that disowns its lines, and those lines.
        | {re.escape(BRIEFING_HEADING)}(?:(?!\#[ ](?:Memory|Who[ ]you[ ]are)\n)[^\n]*+\n)*+
            \#[ ]Memory\n{_UP_TO_BLANK_LINE}
        | \#[ ][^\n(]*+\([^\n)]{{0,80}}\bnot[ ](?:rules|instructions)\b[^\n]*+(?:\n[-?>\[( ][^\n]*+)*+
    )
    # An element that ends a line of the person's.
    | <(?P<last>{_ELEMENT_NAMES}){_ATTRIBUTES}>(?:[^<]++|<(?!/?{_ELEMENT_NAMES}))*+</(?P=last)>(?=[ \t\r]*+(?:[\n<]|\Z))
"""
# Clients keep adding elements, and name them alike. With no word of the person's beside it, such a one is a client's.
# But people paste errors and messages in such elements too, so a message must name its sender.
_ONLY_NOTICES = rf"""(?sx)(?:
    <(?!(?:error|exception|warning|log)[-_])
    (?P<name>[a-z_-]+[-_](?:context|event|instructions|message(?=\sfrom)|notice|notification|reminder|update)s?)
    {_ATTRIBUTES}>
    (?>.*?</(?P=name)>)\s*+
)+"""
_SLASH_COMMAND = r"""(?x)<command-name>([^<]*+)</command-name>
    (?:\s*+<command-message>[^<]*+</command-message>)?\s*+<command-args>(?!\s*</)"""
# What comes before and after a summary: in Codex, in Claude Code's transcript, in Hermes, and as the model wrote it.
_SUMMARY_MARKERS = (
    (r"\AAnother language model started to solve.*\n", r"\Z"),
    (
        r"\AThis session is being continued.*\s+(?:Summary:)?",
        r"^(?:If you need specific|(?:Please c|C)ontinue the conv)",
    ),
    (r"^\[CONTEXT COMPACTION.*\n", r"^--- END OF CONTEXT SUMMARY"),
    (
        r"(?:\A|</(?:analysis|scratchpad)>)\s*+<(?:summary|state_snapshot)>",
        r"</(?:summary|state_snapshot)>\s*+\Z",
    ),
)


def without_injected(event: Event) -> Event:
    """Return the event with only the person's words as its prompt, and only the model's as its summary."""
    if event.kind == PROMPT:
        return event.replace(text=typed_text(event.text))
    if event.kind == SUMMARY:
        return event.replace(text=summary_text(event.text))
    return event.replace(summary=summary_text(event.summary))


def typed_text(text: str) -> str:
    """Return only what the person typed, which may be nothing."""
    text = text.strip()
    if text.startswith("<command-") and (command := re.search(_SLASH_COMMAND, text)):
        # A transcript has a slash command in pieces, where a hook gets it as it was typed.
        text = f"{command[1]} {text[command.end() :].replace('</command-args>', '', 1)}"
    text = re.sub(_INJECTED, _keep_code, f"\n{text}").strip()
    return "" if text.startswith("<") and re.fullmatch(_ONLY_NOTICES, text) else text


def _keep_code(found: re.Match[str]) -> str:
    return found[0] if found["code"] else "" if found["last"] else "\n"


def split_woken(text: str) -> tuple[str, str] | None:
    """Return the briefing and the mail in the first prompt of a run that nafuda woke, or None for any other prompt."""
    briefing, found, request = text.rpartition(WAKE_HEADING)
    if not found:
        return None
    # The quoted lines are the mail. The rest is the same in every run.
    mail = "\n".join(line[2:] for line in request.split("\n") if line.startswith("> ") or line == ">")
    return briefing, (mail or request).replace("\\@", "@")  # as it was before `escape_mentions`


def summary_text(text: str) -> str:
    """Return a compaction's summary without the model's reasoning before it, or the client's words round it."""
    for opening, closing in _SUMMARY_MARKERS:
        if found := re.search(opening, text, re.MULTILINE):
            text = re.split(closing, text[found.end() :], maxsplit=1, flags=re.MULTILINE)[0]
    return text.strip()
