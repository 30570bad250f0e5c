"""Finding the rules that a tool call fires."""

import os
import time
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING

from nafuda.base import globs
from nafuda.base.events import ToolCall
from nafuda.git import project_keys
from nafuda.store.rules import TELL, Rule

if TYPE_CHECKING:
    from nafuda.rules.shell import Script

# Of the processor's time, so that a busy machine lets no call past a rule.
STEP_SECONDS = 0.25  # for one expression, or for splitting one command
CALL_SECONDS = 1.0  # for all of them
_MAX_NAMED_FILES = 50


def match(rules: Iterable[Rule], call: ToolCall, root: str, cwd: str) -> tuple[list[Rule], list[Rule]]:
    """Return the rules that a call in the folder `cwd` fires, and those that there was no time to check."""
    matcher, fired, unchecked = _Matcher(call, root, cwd), list[Rule](), list[Rule]()
    # While there is time: first those that cannot be slow, and of each kind those that stop a call.
    for rule in sorted(rules, key=lambda rule: (bool(rule.matching), rule.action == TELL)):
        try:
            fired += [rule] if matcher.fires(rule) else []
        except TimeoutError:
            unchecked.append(rule)
    return fired, unchecked


class _Matcher:
    """One call. Its command is split, and its paths are resolved, only when a rule needs that."""

    def __init__(self, call: ToolCall, root: str, cwd: str) -> None:
        self._call, self._root, self._cwd = call, root, os.path.join(cwd, call.folder)
        self._deadline = time.thread_time() + CALL_SECONDS

    def fires(self, rule: Rule) -> bool:
        if self._call.command and not rule.before_finish and self._runs(rule):
            return True
        if rule.commands and not rule.paths:
            return False
        if any(self._covers(rule, path) and self._matches(rule, text) for path, text in self._edits):
            return True
        fires_on_read = rule.action == TELL and not (rule.matching or rule.before_finish)
        return fires_on_read and any(self._covers(rule, path) for path in self._reads)

    def _runs(self, rule: Rule) -> bool:
        """Return whether the call's command fires the rule."""
        is_named = any(map(self._has_command, rule.commands))
        return (is_named or not (rule.commands or rule.paths)) and self._matches(rule, self._call.command)

    def _has_command(self, wanted: tuple[str, ...]) -> bool:
        if self._parsed is None:  # too long to split, which must not be a way past the rule
            return all(word in self._call.command for word in wanted)
        return any(wanted[0] == run[0] and set(wanted[1:]) <= set(run[1:]) for run in self._parsed.commands)

    def _covers(self, rule: Rule, path: str) -> bool:
        self._seconds_left()  # a call may edit thousands of files
        return not rule.paths or any(globs.matches(glob.lower(), path) for glob in rule.paths)

    def _matches(self, rule: Rule, text: str) -> bool:
        if not rule.matching:
            return True
        import regex  # slow to import; unlike `re`, it has a timeout

        return bool(regex.compile(rule.matching, regex.MULTILINE).search(text, timeout=self._seconds_left()))

    @cached_property
    def _edits(self) -> list[tuple[str, str]]:
        """Each file that the call edits, with its new text. That of a redirection is somewhere in the command."""
        redirected = self._script().written if self._call.command else ()
        edits = (*self._call.edits, *((path, self._call.command) for path in redirected))
        return [(inside, text) for path, text in edits for inside in self._resolve([path])]

    @cached_property
    def _reads(self) -> list[str]:
        """The files that the call reads. A command is taken to read those that it names."""
        named = self._script().named if self._call.command else ()
        files = [path for path in dict.fromkeys(named) if os.path.isfile(os.path.join(self._cwd, path))]
        return self._resolve([*self._call.reads, *files[:_MAX_NAMED_FILES]])

    def _resolve(self, paths: list[str]) -> list[str]:
        # In any letter case, since a Mac's disk ignores it.
        return [
            path.lower() for path in project_keys.resolve_within(self._root, self._cwd, paths, links=True)
        ]

    def _script(self) -> "Script":
        if self._parsed is None:
            raise TimeoutError
        return self._parsed

    @cached_property
    def _parsed(self) -> "Script | None":
        from nafuda.rules import shell  # slow to import

        try:
            return shell.parse(self._call.command, time.thread_time() + self._seconds_left())
        except TimeoutError:
            return None

    def _seconds_left(self) -> float:
        if (left := self._deadline - time.thread_time()) <= 0:
            raise TimeoutError
        return min(left, STEP_SECONDS)
