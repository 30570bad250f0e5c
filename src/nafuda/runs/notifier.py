"""The duty of running the person's `notify` command for each message that they get."""

import os
import shlex

from nafuda.agents import allowlist
from nafuda.base.errors import Error
from nafuda.base.text import clip, one_line
from nafuda.mail import render
from nafuda.runs import processes, programs, wakes
from nafuda.runs.service import Duty, Errand, Turn
from nafuda.store.messages import Message

_POLL = 3.0
_LIMIT = 30  # seconds


class Notifying(Duty):
    _errand: Errand | None = None

    def step(self) -> Turn:
        if self._errand and not self._errand.is_done():
            return Turn(_POLL, busy=True)
        command = wakes.notify_command(self.shift.backend)
        if command and not allowlist.is_allowed(self.shift.project, command):
            self.shift.say_once("The notify command is not approved on this machine. Run `nafuda approve`.")
        elif command and (message := wakes.take_announcement(self.shift.backend)):
            self._errand = Errand(self.shift, lambda: self._announce(command, message))
            return Turn(_POLL, busy=True)
        return Turn(_POLL)

    def _announce(self, command: str, message: Message) -> None:
        """Nothing of the message is put into the command line, where it could be taken for code."""
        about = {
            "NAFUDA_MESSAGE": message.id,
            "NAFUDA_FROM": str(message.author),
            "NAFUDA_SUBJECT": message.subject,
        }
        finished = processes.run(
            shlex.split(command),
            cwd=self.shift.root,
            env=programs.portable(dict(os.environ)) | about,
            stdin=render.format_message(message),
            limit=_LIMIT,
            stopping=self.shift.stopping,
        )
        if finished.code and not self.shift.stopping.is_set():
            why = clip(one_line(finished.stderr), 200) or f"It ended with status {finished.code}."
            self.shift.report(Error(f"The notify command failed. {why} Correct it in config.toml."))

    def close(self) -> None:
        if self._errand:
            self._errand.wait()
