"""The transcripts that Claude Code, Codex, Gemini CLI and opencode keep of their sessions. Only read, never written.

`reader` finds the files, and `json_records` reads their JSON, however damaged. Each client's module turns those records
into `steps`, which are the same for all clients, and `assembly` puts the steps together into turns.
"""

from nafuda.transfer.formats.transcript.reader import detect, read, refuse_database

__all__ = ["detect", "read", "refuse_database"]
