import json
import re
import uuid
from pathlib import Path

import pytest


class ClientFiles:
    """Writes what the clients keep in the home folder."""

    def __init__(self, home, root):
        self.home, self.root = home, root

    def write(self, path, text):
        (file := self.home / path).parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(text if isinstance(text, bytes) else text.encode())
        return file

    def claude_folder(self, folder=None):
        return Path(".claude/projects", re.sub(r"[^A-Za-z0-9]", "-", str(folder or self.root)))

    def memory(self, name, text, folder=None):
        return self.write(self.claude_folder(folder) / "memory" / name, text)

    def session(self, client, prompt, answer="Agreed.", folder=None):
        """A transcript of one turn."""
        id, cwd, at = str(uuid.uuid4()), str(folder or self.root), {"timestamp": "2026-09-01T10:00:00.000Z"}
        if client == "claude":
            path, common = self.claude_folder(folder) / f"{id}.jsonl", {"sessionId": id, "cwd": cwd, **at}
            records = [
                {"type": role, "uuid": id + role, "message": {"role": role, "content": text}, **common}
                for role, text in (("user", prompt), ("assistant", answer))
            ]
        elif client == "codex":
            path = f".codex/sessions/2026/09/01/rollout-{id}.jsonl"
            records = [
                {"type": "session_meta", "payload": {"id": id, "cwd": cwd}, **at},
                {"type": "event_msg", "payload": {"type": "user_message", "message": prompt}, **at},
                {"type": "event_msg", "payload": {"type": "agent_message", "message": answer}, **at},
            ]
        else:
            self.write(f".gemini/tmp/{id}/.project_root", cwd)
            path = f".gemini/tmp/{id}/chats/session-{id}.jsonl"
            records = [
                {"sessionId": id, "projectHash": "0" * 64},
                {"id": "1", "type": "user", "content": prompt, **at},
                {"id": "2", "type": "gemini", "content": answer, **at},
            ]
        return self.write(path, "".join(f"{json.dumps(record)}\n" for record in records))


@pytest.fixture
def clients(home, project):
    return ClientFiles(home, project.root)
